"""Files as a source: one after another, each continued from its own position.

A position is a count of records and their checksum, which is also the file's identity. So a file
that grew, was mended past the position, or was renamed within a folder is continued, and any other
is new.
"""

import contextlib
import logging
import os
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import replace

from stream_perceptron._errors import ConnectorError
from stream_perceptron._events.event import Event
from stream_perceptron._events.fields import Fields
from stream_perceptron._state.positions import FILE, Position, Positions
from stream_perceptron.connectors._batch import EventBatch, Records
from stream_perceptron.connectors._formats.choice import Reading
from stream_perceptron.connectors._formats.format import Framed, Rows

from .file import File, FileReader, extend
from .listing import is_one_file, list_files, why_left_out
from .partitions import partition_of, text_columns
from .source import NewDecoder, Plan, Source

log = logging.getLogger("stream_perceptron")

MOST_VANISHED = 1000  # files that are gone, and whose positions are kept in case they come back
START: Position = {"records": 0, "checksum": 0}


def open_files(
    locations: Sequence[str], reading: Reading, fields: Fields, new_decoder: NewDecoder
) -> "FileSource":
    """Each location is a file, a folder or a glob. A pipe, or "-" for stdin, comes alone."""
    if not locations:
        raise ValueError("no file was given")
    if len(locations) > 1 and any("://" in location for location in locations):
        raise ValueError(
            "several sources must all be files; a topic is learned in a run of its own"
        )
    paths, left_out = list_files(locations, reading.format)
    files = [File.at(path) for path in paths]
    for file in files:
        if file.real_path is None and not is_one_file(locations):
            raise ConnectorError(f"{file.name} is a pipe, which cannot be one of several files")
    return FileSource(locations, files, left_out, reading, fields, new_decoder)


class FileSource(Source):
    """Its files make one stream, whose records are numbered as if the files were joined."""

    def __init__(
        self,
        locations: Sequence[str],
        files: list[File],
        left_out: list[str],
        reading: Reading,
        fields: Fields,
        new_decoder: NewDecoder,
    ) -> None:
        self._files, self._reading, self._fields = files, reading, fields
        self._left_out = left_out
        self._text_partitions = text_columns(file.path for file in files)
        self._new_decoder, self._is_one_file = new_decoder, is_one_file(locations)
        self.can_rewind = files[0].real_path is not None
        self.name = files[0].name if self._is_one_file else name_of_several(locations)
        self.format = reading.format_for(files[0].path) if self._is_one_file else reading.format
        self._stream = FILE if self.can_rewind else self.name
        self._identity = FILE + os.pathsep.join(sorted(map(os.path.realpath, locations)))
        self._plan = Plan()
        self._reader: FileReader | None = None
        self._finished = 0

    def identity(self) -> str:
        return self._identity if self.can_rewind else self.name

    def open(self, plan: Plan) -> bool:
        self._take_plan(plan)
        if self._left_out:
            log.warning("leaving out %s", why_left_out(self._left_out, self._reading.format))
        for file in self._files:
            self._reading.format_for(file.path)  # a refusal should come before any learning
        renames = self._renames(plan.positions)
        for new, old in renames.items():
            log.info("%s was read as %s", new.removeprefix(FILE), old.removeprefix(FILE))
        plan.positions.update(_moved(plan.positions, renames))
        _forget_vanished(plan.positions)
        self._start(dict(plan.positions))
        is_continued = any(_key(file) in plan.positions for file in self._files)
        if self._is_one_file:  # a file that turns out to be new begins a new pass
            [file] = self._files
            if not _complete(self._enter(file)) and is_continued:
                plan.positions[_key(file)], is_continued = START, False
        return is_continued

    def _take_plan(self, plan: Plan) -> None:
        self._plan = plan
        if not self._is_one_file:
            own = tuple(os.path.join(os.path.realpath(path), "") for path in plan.own_files)
            self._files = [file for file in self._files if not _is_among(file.path, own)]
            self._left_out = [path for path in self._left_out if not _is_among(path, own)]

    def _renames(self, positions: Positions) -> dict[str, str]:
        """The key that each renamed or compressed file had, by the key that it has now.

        A position is free to move once its file is gone or holds other records.
        """
        if self._is_one_file or not any(key.startswith(FILE) for key in positions):
            return {}
        strangers = {
            _key(file): file
            for file in self._files
            if not self._begins_with(file, positions.get(_key(file), START))
        }
        free = {
            key: position
            for key, position in positions.items()
            if key.startswith(FILE) and position["records"]
            if key in strangers or not os.path.exists(key.removeprefix(FILE))
        }
        renames = {}
        for key, file in strangers.items():
            if (old := self._longest_match(file, free)) is not None:
                renames[key] = old
                del free[old]
        return renames

    def _longest_match(self, file: File, positions: Positions) -> str | None:
        """The key of the position that covers the most of the file's first records."""
        marks = [(position, key) for key, position in positions.items()]
        # A half-written last line may have grown since, so the records before it count too.
        marks += [(mark["torn"], key) for mark, key in marks if mark.get("torn", START)["records"]]
        if not marks:
            return None
        found = None
        with contextlib.closing(self._new_reader(file, START)) as reader:
            for mark, key in sorted(marks, key=lambda pair: pair[0]["records"]):
                _complete(reader.skip_to(mark["records"]))
                if reader.is_at(mark):
                    found = key
        return found

    def _begins_with(self, file: File, position: Position) -> bool:
        """Whether the position covers records, and the file has them. Torn ones may differ."""
        if not position["records"]:
            return False
        if _is_unchanged(file, position):
            return True
        with contextlib.closing(self._new_reader(file, position)) as reader:
            if _complete(_skip_to_torn(reader, position)):
                return True
            _complete(reader.skip_to(position["records"]))
            return reader.is_at(position)

    def can_give_again(self, stream: str, position: Position, plan: Plan) -> bool:
        self._take_plan(plan)
        if not self.can_rewind or not stream.startswith(FILE):
            return False
        if not position["records"]:
            return True
        own = [file for file in self._files if _key(file) == stream]
        is_in_place = any(self._begins_with(file, position) for file in own)
        return is_in_place or bool(self._renames({stream: position}))

    def must_take_again(self, positions: Positions, plan: Plan | None = None) -> bool:
        self._take_plan(plan or self._plan)
        positions = positions | _moved(positions, self._renames(positions))
        for file in self._files:
            position = positions.get(_key(file), START)
            if "torn" not in position or _is_unchanged(file, position):
                continue
            with contextlib.closing(self._new_reader(file, position)) as reader:
                _complete(reader.skip_to(position["records"]))
                if reader.is_at(position) and not reader.has_torn_left():
                    continue
            with contextlib.closing(self._new_reader(file, position)) as reader:
                if _complete(_skip_to_torn(reader, position)):
                    return True
        return False

    def rewind(self, positions: Positions, pass_number: int) -> None:
        positions.update({_key(file): START for file in self._files})
        self._start({})

    def _start(self, positions: Positions) -> None:
        self.close()
        self._positions, self._finished, self.ended = positions, 0, False
        self._batches = self._read_all()

    def read(self, timeout: float) -> EventBatch | None:
        self._timeout = timeout
        return next(self._batches, None)

    def _read_all(self) -> Iterator[EventBatch | None]:
        numbered = 0
        for file in self._files:
            position = self._positions.get(_key(file), START)
            # A file keeps its numbers when those before it are deleted.
            before = 0 if self._is_one_file else position.get("before", numbered)
            if _is_unchanged(file, position):
                count = position["records"]
            else:
                count = yield from self._read_one(file, before)
            numbered = max(numbered, before + count)
            self._finished += 1
        self.ended = True

    def _read_one(self, file: File, before: int) -> Generator[EventBatch | None, None, int]:
        """Returns how many records the file has."""
        stamp = None if self._is_one_file else file.stamp()
        if self._reader is None:
            yield from self._enter(file)
        reader = self._reader
        assert reader is not None
        decoder = self._new_decoder(reader.format, self._plan)
        while not reader.has_ended:
            start = {"records": reader.count, "checksum": reader.checksum}
            if (framed := reader.read(self._timeout)) is None:
                yield None
                continue
            end: Position = {}  # what a position at the end of the input also says
            batch = EventBatch.decode(self._records(reader, framed, start, before, end), decoder)
            if reader.has_ended and self.can_rewind:
                end.update(self._ending(reader, batch, stamp))
            yield batch
        self.close()
        return reader.count

    def _records(
        self, reader: FileReader, framed: Framed, start: Position, before: int, end: Position
    ) -> Records:
        values, lines = framed
        file, unit, first_id = reader.file, reader.unit, before + start["records"] + 1

        def position_after(taken: int) -> Position:
            count = start["records"] + taken
            position = {"records": count, "checksum": extend(start["checksum"], values[:taken])}
            if reader.checks_values:
                position["of_values"] = True
            if not self._is_one_file:
                position["before"] = before
            if "torn" in end and count > end["torn"]["records"]:
                position["torn"] = end["torn"]
            if "stamp" in end and taken == len(values):
                position["stamp"] = end["stamp"]
            return position

        is_last = self.can_rewind and reader.has_ended and file is self._files[-1]
        may_be_torn = is_last and not all(map(reader.format.is_surely_whole, values))
        return Records(
            stream=self._stream,
            file=file.real_path or "",
            values=values,
            id=lambda index: first_id + index,
            place=lambda index: f"{file.name} {unit} {lines[index]}",
            position_after=position_after if self.can_rewind else None,
            row_checksums=values.checksums if isinstance(values, Rows) else None,
            is_provisional=may_be_torn and not self._plan.replays,
        )

    def _ending(self, reader: FileReader, batch: EventBatch, stamp: list[int] | None) -> Position:
        """Records that only the end of the input completed are torn: they may be half written."""
        ending: Position = {} if stamp is None else {"stamp": stamp}
        assert reader.whole is not None
        if reader.count == reader.whole["records"]:
            return ending
        saved = self._positions.get(_key(reader.file), START)
        if not batch.stop and "torn" in saved:
            return ending | {"torn": saved["torn"]}
        events = [batch.events[index] for index in range(batch.stop)]
        learned = any(isinstance(event, Event) and event.label is not None for event in events)
        torn = reader.whole | {"learned": learned, "first_bytes": reader.file.first_bytes()}
        return ending | {"torn": torn}

    def _enter(self, file: File) -> Generator[None, None, bool]:
        """Opens the file just after its position, and returns whether that applied."""
        position = self._positions.get(_key(file), START)
        reader = self._reopen(file, position)
        yield from reader.skip_to(position["records"])
        if reader.is_at(position):
            return True
        reader = self._reopen(file, position)
        if (yield from _skip_to_torn(reader, position)):
            if position.get("torn", {}).get("learned"):
                log.warning(
                    "%s had a half-written last line when it was learned: going on after that line",
                    file.name,
                )
                yield from reader.skip_to(position["records"])
            return True
        log.warning("%s is not the file that the state has read: taking it as new", file.name)
        self._reopen(file, START)
        return False

    def _reopen(self, file: File, position: Position) -> FileReader:
        self.close()
        self._reader = self._new_reader(file, position)
        return self._reader

    def _new_reader(self, file: File, position: Position) -> FileReader:
        """At the file's start, and with the kind of checksum that the position has."""
        reading, expected = self._reading, self._plan.expected(self._fields)
        # Formats 1 and 2 took a Parquet file's checksum from its rows as JSON.
        is_of_json = position["records"] and not position.get("of_values")
        if is_of_json or self._plan.is_spooled:
            expected = replace(expected, takes_rows=False)
        format = reading.format_for(file.path)
        if format == "parquet" or not expected.is_legacy:  # an old model had only Parquet's
            partition = partition_of(file.path, expected, self._text_partitions)
            needs_label = expected.needs_label and self._fields.label not in partition
            expected = replace(expected, partition=partition, needs_label=needs_label)
        return FileReader(file, format, reading, expected)

    def close(self) -> None:
        if self._reader is not None:
            self._reader.close()
        self._reader = None

    def share_read(self) -> float | None:
        if not self.can_rewind:
            return None
        reader = self._reader  # other threads ask
        within = (reader.chunks.share_read or 0) if reader else 0
        return (self._finished + within) / max(len(self._files), 1)

    def streams(self) -> Collection[str]:
        return (self._stream,)

    def behind(self) -> Collection[str]:
        return (self._stream,) if self.can_rewind and not self.ended else ()


def name_of_several(locations: Sequence[str]) -> str:
    first, more = min(locations), len(locations) - 1
    return f"{first} and {more:,} more" if more else first


def _key(file: File) -> str:
    return f"{FILE}{file.real_path}"


def _is_among(path: str, places: tuple[str, ...]) -> bool:
    """Whether it is one of the places, or lies in one. Each is a real path with a final slash."""
    return os.path.join(os.path.realpath(path), "").startswith(places)


def _moved(positions: Positions, renames: dict[str, str]) -> Positions:
    """The positions that the renames change. A name that was given up starts afresh."""
    left = dict.fromkeys(renames.values(), START)
    return left | {new: positions[old] for new, old in renames.items()}


def _is_unchanged(file: File, position: Position) -> bool:
    """Since it was read to its end."""
    return "stamp" in position and position["stamp"] == file.stamp()


def _skip_to_torn(reader: FileReader, position: Position) -> Generator[None, None, bool]:
    """Stops before the records that were torn, and returns whether the file is the same so far."""
    whole = position.get("torn")
    if whole is None and "before_torn" in position:  # as format 1 has it
        whole = {"records": position["records"] - 1, "checksum": position["before_torn"]}
    if whole is None:
        return False
    if not whole["records"] and "first_bytes" in whole:  # no record can tell it from another file
        return bool(reader.file.first_bytes(whole["first_bytes"][0]) == whole["first_bytes"])
    yield from reader.skip_to(whole["records"])
    return reader.is_at(whole)


def _complete(steps: Iterator[None]) -> bool:
    """Takes all the steps at once, and gives what they return."""
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return bool(stop.value)


def _forget_vanished(positions: Positions) -> None:
    files = [stream for stream in positions if stream.startswith(FILE)]
    if len(files) > MOST_VANISHED:
        vanished = [stream for stream in files if not os.path.exists(stream.removeprefix(FILE))]
        for stream in vanished[:-MOST_VANISHED]:  # the least recently read come first
            del positions[stream]
