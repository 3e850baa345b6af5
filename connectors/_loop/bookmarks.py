"""How far the run has taken each stream."""

from stream_perceptron._state.positions import Positions
from stream_perceptron.connectors._batch import Records


class Bookmarks:
    """A position can cost a checksum, so it is worked out only when `positions` is called."""

    def __init__(self, positions: Positions) -> None:
        self._positions = dict(positions)
        self._reached: dict[str, tuple[Records, int]] = {}

    def move(self, records: Records, taken: int) -> None:
        if records.position_after is None:
            return
        if records.stream in self._reached:
            earlier, taken_of_earlier = self._reached[records.stream]
            if earlier.file != records.file:  # each file of a folder keeps its own position
                self._settle(earlier, taken_of_earlier)
        self._reached[records.stream] = records, taken

    def positions(self) -> Positions:
        for records, taken in self._reached.values():
            self._settle(records, taken)
        self._reached.clear()
        return dict(self._positions)

    def _settle(self, records: Records, taken: int) -> None:
        assert records.position_after is not None
        key = records.stream + records.file
        self._positions.pop(key, None)  # so that the least recently read come first
        self._positions[key] = records.position_after(taken)
