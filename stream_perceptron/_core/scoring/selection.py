"""Which events get a label, where predictions are acted on or people are asked.

Labels that are prevented or chosen are no fair sample. So each event is given the number of events
that it stands for, one over the chance that its label is seen, and the figures are weighted by it.
"""

import hashlib
import heapq
import math
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

STEERING = 0.02  # how far one event moves the logarithm of `Selection.eagerness`
WIDEST_STEER = 50  # times that, for an event whose chance is far above the share
LEAST_EAGERNESS, MOST_EAGERNESS = 1e-9, 1e9
# These two keep the chances from differing so much that a few labels decide the figures.
ADDED_MARGIN = 0.2
LEAST_CHANCE = 0.2  # of the share to ask
LEAST_PROBABILITY = 1e-12
MOST_STOOD_FOR = 2**31  # as the window of recent events can hold it


class Choice(NamedTuple):
    is_blocked: bool = False
    is_let_through: bool = False
    is_asked: bool = False
    stands_for: int = 1


AS_USUAL = Choice()


class Selection:
    """Every draw is a hash of the event's id, so that a replay or a replica draws the same."""

    def __init__(
        self, blocks: Any, let_through: float | None, ask: float | None, has_default: bool
    ) -> None:
        self.blocks, self._let_through, self._ask = blocks, let_through, ask
        self._has_default = has_default  # then an event that is not asked about has a label too
        self.eagerness: float | None = ask  # steered, so that the share asked is met

    def lets_through(self, id_: Any) -> bool:
        """For an event that is predicted as `blocks`."""
        to_let_through, _, _ = _draws(id_)
        return self._let_through is not None and to_let_through < self._let_through

    def choose(self, id_: Any, is_flagged: bool, probabilities: Iterable[float]) -> Choice:
        if not is_flagged and self._ask is None:
            return AS_USUAL
        _, to_ask, to_round = _draws(id_)
        is_let_through = is_flagged and self.lets_through(id_)
        is_asked, stands_for = False, 1.0
        if is_flagged and self._let_through is not None:
            stands_for = 1 / self._let_through if is_let_through else 0
        if self._ask is not None:
            chance = self._chance_to_ask(self._ask, probabilities)
            is_asked = to_ask < chance
            if not self._has_default:
                stands_for = stands_for / chance if is_asked else 0
        # Rounded up or down at random, which keeps the mean and lets every count be whole.
        whole = min(int(stands_for + to_round), MOST_STOOD_FOR)
        return Choice(is_flagged and not is_let_through, is_let_through, is_asked, whole)

    def _chance_to_ask(self, share: float, probabilities: Iterable[float]) -> float:
        """Selective sampling, after Cesa-Bianchi, Gentile and Zaniboni (2006)."""
        best = [max(p, LEAST_PROBABILITY) for p in heapq.nlargest(2, probabilities)]
        margin = math.log(best[0] / best[1]) if len(best) == 2 else 0
        eagerness = self.eagerness or share
        chance = max(eagerness / (eagerness + margin + ADDED_MARGIN), LEAST_CHANCE * share)
        eagerness *= math.exp(STEERING * max(1 - chance / share, -WIDEST_STEER))
        self.eagerness = min(max(eagerness, LEAST_EAGERNESS), MOST_EAGERNESS)
        return 1 if share == 1 else chance


def marks_of(choice: Any) -> dict[str, bool]:
    """What a prediction shows of a choice, or of a waiting event that has kept one."""
    marks = {"let_through": choice.is_let_through, "ask": choice.is_asked}
    return {name: True for name, is_set in marks.items() if is_set}


def id_as_text(id_: Any) -> str:
    """7, 7.0 and "7" are one id."""
    return id_.strip() if type(id_) is str else str(id_).removesuffix(".0")


def _draws(id_: Any) -> list[float]:
    """Three independent numbers from 0 to 1."""
    digest = hashlib.blake2b(id_as_text(id_).encode(errors="replace"), digest_size=12).digest()
    return [number / 2**32 for number in struct.unpack(">3I", digest)]
