"""The errors that callers may want to catch."""


class BadEvent(ValueError):
    """An event that cannot be used. Nothing was learned from it.

    `reason` is one of `REASONS`, and becomes the label of the `rejected_total` metric.

    Examples
    --------
    >>> from stream_perceptron import BadEvent, Perceptron
    >>> try:
    ...     Perceptron().learn_one({"amount": 1}, "fraud", w=-1)
    ... except BadEvent as error:
    ...     print(error.reason)
    weight

    """

    def __init__(self, message: str, reason: str = "value") -> None:
        super().__init__(message)
        self.reason = reason


class StateError(Exception):
    """Saved state that cannot be read, written or continued.

    Examples
    --------
    >>> from pathlib import Path
    >>> from stream_perceptron import StateError, load
    >>> _ = Path("notes.txt").write_text("not a model")
    >>> try:
    ...     load("notes.txt")
    ... except StateError as error:
    ...     print(error)
    notes.txt is not a stream-perceptron state, or is damaged

    """


class ConnectorError(Exception):
    """A source or a sink that cannot be used.

    Examples
    --------
    >>> from stream_perceptron import ConnectorError, Perceptron
    >>> from stream_perceptron.connectors import feed, open_source
    >>> try:
    ...     feed(Perceptron(), open_source("missing.csv", label="y"))
    ... except ConnectorError as error:
    ...     print("missing.csv" in str(error))
    True

    """


REASONS = ("malformed", "limit", "value", "label", "weight", "id")
LABEL_OUTCOMES = ("joined", "expired", "evicted", "unmatched", "duplicate")
