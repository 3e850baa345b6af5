from .model import Foreign, Learner

__all__ = ["Foreign", "Learner"]
