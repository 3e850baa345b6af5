from .model import Classes, class_key, class_keys

__all__ = ["Classes", "class_key", "class_keys"]
