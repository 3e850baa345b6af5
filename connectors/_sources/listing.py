"""Which files a path, a folder or a glob stands for, and in which order."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import option
from stream_perceptron.connectors._formats.choice import named_format

log = logging.getLogger("stream_perceptron")

# Hidden files, Spark's markers, notes, checksums, and files that are still being fetched.
NOT_DATA = re.compile(
    r"[._~].*|(readme|license)(\..*)?|.*(~|\.(md|crc|md5|sha256|lock|tmp|part|crdownload))",
    re.IGNORECASE,
)
WILDCARD = re.compile(r"[*?[]")

# For each table format: what marks a table's folder, and a way to export the table.
DUCKDB = "DuckDB's `COPY (FROM {}('TABLE')) TO 'rows.parquet'`"
SPARK = "Spark's `spark.read.format('{}').load('TABLE').write.parquet('rows')`"
TABLES = {
    "a Delta Lake": ("_delta_log", DUCKDB.format("delta_scan")),
    "an Iceberg": ("metadata/*.metadata.json*", DUCKDB.format("iceberg_scan")),
    "a Hudi": (".hoodie", SPARK.format("hudi")),
    "a Paimon": ("snapshot/snapshot-*", SPARK.format("paimon")),
}
TABLE_FILES = (".parquet", ".avro", ".orc")


class Listing(NamedTuple):
    paths: list[str]
    left_out: list[str]  # found in a folder, but not of the format


def is_one_file(locations: Sequence[str]) -> bool:
    return len(locations) == 1 and not (os.path.isdir(locations[0]) or _is_glob(locations[0]))


def format_of(locations: str | Sequence[str]) -> str | None:
    """The format that the extensions of all these files name, if it is the same one."""
    listing = _list([locations] if isinstance(locations, str) else locations, None)
    formats = {named_format(path) for path in listing.paths}
    return formats.pop() if len(formats) == 1 else None


def list_files(locations: Sequence[str], format: str | None) -> Listing:
    """Each file once, in name order. Refuses locations with nothing to read."""
    for location in locations:
        if _is_glob(location) and not any(_matches(location)):
            raise ConnectorError(f"no file matches {location}")
    paths, left_out = _list(locations, format)
    if not is_one_file(locations):
        _refuse_tables([*paths, *left_out])
    if left_out and not paths:
        raise ConnectorError(f"there is nothing to read but {why_left_out(left_out, format)}")
    if not paths:
        raise ConnectorError(f"cannot read {', '.join(locations)}: there is no file in it")
    for path, by_number in zip(paths, sorted(paths, key=_with_padded_numbers), strict=True):
        if path != by_number:
            log.warning("files are read in name order, so %s comes before %s", path, by_number)
            break
    return Listing(paths, left_out)


def why_left_out(paths: Sequence[str], format: str | None) -> str:
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    if format:
        return f"{paths[0]}{more}, whose extension names another format than {format}"
    return f"{paths[0]}{more}, whose extension names no format: give {option('format')}, or a glob"


def _refuse_tables(paths: Sequence[str]) -> None:
    """Only a table's log says which of the rows in its files are deleted or superseded."""
    files = [Path(os.path.abspath(path)) for path in paths if path.endswith(TABLE_FILES)]
    for folder in sorted({folder for file in files for folder in file.parents}):
        for kind, (marker, export) in TABLES.items():
            if any(glob.iglob(marker, root_dir=folder)):
                raise ConnectorError(
                    f"{folder} is {kind} table, whose files also hold deleted and superseded "
                    f"rows. Export it to plain Parquet first, such as with {export}"
                )


def _list(locations: Sequence[str], format: str | None) -> Listing:
    paths, left_out = [], []
    for location in locations:
        for match in _matches(location) if _is_glob(location) else [location]:
            if not os.path.isdir(match):
                paths.append(match)
                continue
            for path in _walk(match):
                named = named_format(path)
                is_wanted = named is not None if format is None else named in (format, None)
                if is_wanted:
                    paths.append(path)
                else:
                    left_out.append(path)
    by_real_path: dict[str, str] = {}
    for path in sorted(paths, key=_name_order):
        by_real_path.setdefault(os.path.realpath(path), path)
    return Listing(list(by_real_path.values()), sorted(left_out))


def _is_glob(location: str) -> bool:
    return bool(WILDCARD.search(location)) and not os.path.lexists(location)


def _matches(pattern: str) -> Iterator[str]:
    """`history/*` takes no more than `history` does, whereas `_*.csv` means what it says."""
    takes_all = not os.path.basename(pattern).strip("*")
    for path in glob.iglob(pattern, recursive=True):
        if not (takes_all and NOT_DATA.fullmatch(os.path.basename(path))):
            yield path


def _walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    real_path = os.path.realpath(folder)
    if real_path in above:  # a link that leads back up
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise ConnectorError(f"cannot read {folder}: {error.strerror}") from None
    for entry in entries:
        if entry.is_dir() and not entry.name.startswith((".", "_")):
            yield from _walk(entry.path, above | {real_path})
        elif entry.is_file() and not NOT_DATA.fullmatch(entry.name):
            yield entry.path


def _name_order(path: str) -> tuple[str, ...]:
    return PurePath(os.path.abspath(path)).parts


def _with_padded_numbers(path: str) -> tuple[str, ...]:
    """As people count, `part-2` comes before `part-10`. A number within a word is no count."""
    number = re.compile(r"(?<![^\W_])([a-zA-Z]*)([0-9]+)(?![^\W_])")
    return tuple(number.sub(lambda m: m[1] + m[2].zfill(20), part) for part in _name_order(path))
