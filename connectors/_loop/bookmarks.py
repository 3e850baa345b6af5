"""How far the run has taken each stream."""

from stream_perceptron._state.positions import Positions
from stream_perceptron.connectors._batch import Records

MOST_FILES = 1000  # whose positions are remembered


class Bookmarks:
    """A position can cost a checksum, so it is worked out only when someone asks for it."""

    def __init__(self, positions: Positions) -> None:
        self._positions = dict(positions)
        self._reached: dict[str, tuple[Records, int]] = {}

    def move(self, records: Records, taken: int) -> None:
        if records.position_after is not None:
            self._reached[records.stream] = records, taken

    def positions(self) -> Positions:
        for stream, (records, taken) in self._reached.items():
            assert records.position_after is not None
            self._positions.pop(stream, None)  # so that the least recently read come first
            self._positions[stream] = records.position_after(taken)
        self._reached.clear()
        files = [stream for stream in self._positions if stream.startswith("file:")]
        for stream in files[:-MOST_FILES]:
            del self._positions[stream]
        return dict(self._positions)
