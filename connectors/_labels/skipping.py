from stream_perceptron._core.scoring import Trainer


def Skipper(trainer: Trainer, ranges: list[tuple[float, float]]) -> Trainer:  # noqa: N802
    trainer.skip = ranges
    return trainer
