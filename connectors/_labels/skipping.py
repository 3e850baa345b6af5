from stream_perceptron._core.scoring import Trainer


def Skipper(trainer: Trainer, ranges: list[tuple[float, float]]) -> Trainer:
    trainer.skip = ranges
    return trainer
