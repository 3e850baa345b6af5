"""What the routes need of a source that takes its records over HTTP."""

from typing import Any, Protocol, cast

from stream_perceptron._errors import BadEvent

from .status import Watchable


class InboxRefusal(Exception):
    """The inbox took nothing of a request. `is_busy` says that a retry will soon succeed."""

    def __init__(self, message: str, is_busy: bool = False) -> None:
        super().__init__(message)
        self.is_busy = is_busy


class Inbox(Protocol):
    """Takes the JSON items of one request, and gives an answer or an error for each.

    Many threads call at once. A call returns when its records are on disk and the loop has
    taken them.
    """

    def post_events(self, records: list[bytes]) -> list[dict[str, Any] | BadEvent]: ...

    def post_labels(self, records: list[bytes]) -> list[dict[str, Any] | BadEvent]: ...


class LoopWithInbox(Watchable, Protocol):
    @property
    def inbox(self) -> Inbox: ...

    def review(self, most: int) -> list[tuple[Any, dict[str, Any]]]:
        """The ids and features of the newest events that wait for a label."""


def with_inbox(loop: Watchable) -> LoopWithInbox | None:
    """The loop, if its source is an inbox."""
    return None if getattr(loop, "inbox", None) is None else cast(LoopWithInbox, loop)
