"""How far each stream has been read. A stream is one ordered run of records, such as a file."""

from typing import Annotated, Any, TypedDict

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Position = dict[str, Any]  # only the source that made it reads it
Positions = dict[str, Position]  # by stream


class _FilePosition(TypedDict):
    records: Count
    checksum: Count


class _SpoolPosition(TypedDict):
    of: Positions
    taken: Count


def check_positions(positions: Positions) -> None:
    """Raises ValueError, naming the first value that is out of place."""
    for stream, position in positions.items():
        if stream.startswith(("file:", "labels:file:")):
            msgspec.convert(position, _FilePosition)
        elif stream.startswith("shuffle:"):
            check_positions(msgspec.convert(position, _SpoolPosition)["of"])
