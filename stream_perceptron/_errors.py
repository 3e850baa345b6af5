"""The errors that callers may want to catch."""


class BadEvent(ValueError):
    """An event that cannot be used. Nothing was learned from it.

    `reason` is one of `REASONS`, and becomes the label of the `rejected_total` metric.
    """

    def __init__(self, message: str, reason: str = "value") -> None:
        super().__init__(message)
        self.reason = reason


class StateError(Exception):
    """Saved state that cannot be read, written or continued."""


class ConnectorError(Exception):
    """A source or a sink that cannot be used."""


REASONS = ("malformed", "limit", "value", "label", "weight", "id")
LABEL_OUTCOMES = ("joined", "expired", "evicted", "unmatched", "duplicate")
