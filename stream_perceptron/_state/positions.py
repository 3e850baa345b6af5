"""How far each stream has been read. A stream is one ordered run of records, such as a file."""

from typing import Annotated, Any, NotRequired, TypedDict

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Position = dict[str, Any]  # only the source that made it reads it
Positions = dict[str, Position]  # by stream, and for files by FILE and the real path

FILE = "file:"


class _Torn(TypedDict):
    """The position before the records that only the end of the file completed."""

    records: Count
    checksum: Count
    learned: bool  # whether any of them had a label
    first_bytes: tuple[Count, Count]  # of the file: how many, and their checksum


class _FilePosition(TypedDict):
    records: Count
    checksum: Count
    torn: NotRequired[_Torn]
    before: NotRequired[Count]  # among several files: the records numbered before its first
    stamp: NotRequired[list[int]]  # among several files, once read to its end: size and times
    of_values: NotRequired[bool]  # in Parquet: the checksum is of the values, not of their JSON


class _SpoolPosition(TypedDict):
    of: Positions  # each just before its stream's last record
    last: NotRequired[dict[str, Count]]  # the checksums of those last records
    taken: Count


def check_positions(positions: Positions) -> None:
    """Raises ValueError, naming the first value that is out of place."""
    for stream, position in positions.items():
        if stream.startswith((FILE, f"labels:{FILE}")):
            msgspec.convert(position, _FilePosition)
        elif stream.startswith("shuffle:"):
            check_positions(msgspec.convert(position, _SpoolPosition)["of"])
