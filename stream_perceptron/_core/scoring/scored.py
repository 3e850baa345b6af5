"""What an event keeps of its scoring, so that a correction can take that back."""

from typing import Annotated, Any

import msgspec

Number = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]  # counted from 1, and 0 if it is not known


class Scored(msgspec.Struct, array_like=True, gc=False):
    label: Any
    majority: Any  # what the two baselines answered
    last_label: Any
    learned_at: Number  # among the events learned; 0 if the model was frozen
    in_window: Number  # among the events scored
    in_compared_window: Number | None  # None if the compared model had no answer

    def in_another_window(self) -> "Scored":
        """For a worker that takes the event over, and has other recent events."""
        compared = None if self.in_compared_window is None else 0
        return msgspec.structs.replace(self, in_window=0, in_compared_window=compared)
