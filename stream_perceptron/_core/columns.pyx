"""A table's rows as events, read straight from its columns' arrays."""

cimport cython
from cpython.mem cimport PyMem_Malloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport isnan
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport (
    BOOLEAN,
    FLOAT,
    INTEGER,
    NOT_AN_ITEM,
    STRING,
    TOP,
    Content,
    Event,
    EventSequence,
    KeyTree,
    ScannedEvent,
    ScannedValue,
    ValueType,
    new_event,
)

import numpy as np

MOST_COLUMNS = 60_000  # a value names its column in 16 bits

cdef uint64_t MULTIPLIER = 0x9E3779B97F4A7C15ULL  # odd, so that multiplying loses nothing
cdef uint64_t NULL_WORD = 0x7FF8DEAD0000BEEFULL  # stands for a null in a checksum


cdef struct Cells:  # what compiled code needs of a Column
    ValueType type
    const Content* contents
    const uint8_t* is_present  # NULL if no cell is null
    const char* text


cdef inline bint has_value(const Cells* cells, Py_ssize_t row) noexcept nogil:
    if cells.is_present != NULL and not cells.is_present[row]:
        return False
    return cells.type != FLOAT or not isnan(cells.contents[row].number)


cdef inline uint64_t fold(uint64_t checksum, uint64_t word) noexcept nogil:
    """States keep checksums that were made with this, so it must never change."""
    checksum = (checksum ^ word) * MULTIPLIER
    return checksum ^ checksum >> 32


cdef uint64_t fold_text(uint64_t checksum, const char* text, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word = 0
    cdef Py_ssize_t i
    for i in range(size):
        word = word << 8 | <uint8_t>text[i]
        if i % 8 == 7:
            checksum = fold(checksum, word)
    return fold(fold(checksum, word), size)


@cython.final
cdef class Column:
    """A column of floats, integers or booleans, or of texts in UTF-8.

    For texts, `values` has a row for each cell, with its start in `text` and its size.
    """

    cdef Cells cells
    cdef readonly Py_ssize_t n_rows
    cdef readonly object values, is_present, text

    def __cinit__(self, values, is_present=None, text=None):
        cdef const uint8_t[::1] buffer
        self.n_rows = len(values)
        if text is not None:
            values = np.ascontiguousarray(values, np.uint32).reshape(self.n_rows, 2)
            if self.n_rows and (values[:, 0] + values[:, 1].astype(np.int64)).max() > len(text):
                raise ValueError("a cell lies outside its column's text")
            text = text if len(text) else b" "  # an empty buffer has no address
            self.cells.type, buffer = STRING, text
            self.cells.text = <const char*>&buffer[0]
        elif values.dtype.kind == "f":
            self.cells.type, values = FLOAT, np.ascontiguousarray(values, np.float64)
        else:
            self.cells.type = BOOLEAN if values.dtype.kind == "b" else INTEGER
            values = np.ascontiguousarray(values, np.int64)
        if values.size != self.n_rows * (1 if text is None else 2):
            raise ValueError("a column has one dimension")
        if is_present is not None:
            is_present = np.ascontiguousarray(is_present, np.bool_).reshape(self.n_rows)
        self.values, self.is_present, self.text = values, is_present, text
        if self.n_rows:
            buffer = values.reshape(-1).view(np.uint8)
            self.cells.contents = <const Content*>&buffer[0]
        if self.n_rows and is_present is not None:
            buffer = is_present.view(np.uint8)
            self.cells.is_present = &buffer[0]

    @staticmethod
    def of_texts(list texts not None):
        """From strings, with None for a null. Raises UnicodeEncodeError."""
        encoded = [b"" if text is None else text.encode() for text in texts]
        sizes = np.array([len(text) for text in encoded], np.int64)
        spans = np.stack([sizes.cumsum() - sizes, sizes], axis=1)
        return Column(spans, [text is not None for text in texts], b"".join(encoded))

    def take(self, indices, is_present=None):
        """The column that has this one as its dictionary. A null's index is not looked at."""
        if not self.n_rows:
            return Column(np.zeros(len(indices)), np.zeros(len(indices)))
        if self.is_present is not None and not self.is_present.all():
            has_entry = self.is_present.take(indices, mode="clip")
            is_present = has_entry if is_present is None else has_entry & is_present
        values = self.values.take(indices, axis=0, mode="clip")
        return Column(values != 0 if self.cells.type == BOOLEAN else values, is_present, self.text)

    def add_to_checksums(self, uint64_t[::1] checksums not None):
        """Folds each cell into the checksum of its row."""
        cdef const Cells* cells = &self.cells
        cdef const Content* content
        cdef Py_ssize_t row
        if checksums.shape[0] != self.n_rows:
            raise ValueError("there is one checksum for each row")
        with cython.boundscheck(False), cython.wraparound(False):
            for row in range(self.n_rows):
                content = cells.contents + row
                if not has_value(cells, row):
                    checksums[row] = fold(checksums[row], NULL_WORD)
                elif cells.type == STRING:
                    checksums[row] = fold_text(
                        checksums[row], cells.text + content.text.start, content.text.size
                    )
                else:
                    checksums[row] = fold(checksums[row], content.whole)

    cdef object value(self, Py_ssize_t row):
        cdef const Content* content = self.cells.contents + row
        cdef const char* text
        if not has_value(&self.cells, row):
            return None
        if self.cells.type == FLOAT:
            return content.number
        if self.cells.type == STRING:
            text = self.cells.text + content.text.start
            return PyUnicode_DecodeUTF8(text, content.text.size, NULL)
        return content.whole if self.cells.type == INTEGER else content.whole != 0


@cython.final
cdef class _Documents:
    """Makes the dict of a scanned row, whose record is the row's number."""

    cdef dict columns

    def __call__(self, bytes record not None):
        cdef int64_t row
        memcpy(&row, <const char*>record, sizeof(row))
        return {name: (<Column>column).value(row) for name, column in self.columns.items()}


@cython.final
cdef class RowFeatures(EventSequence):
    """The features of each row, as the model takes them, with no Python object for a cell."""

    cdef KeyTree key_tree
    cdef Table cells
    cdef Py_ssize_t n_rows, n_columns
    cdef bint has_text

    def __cinit__(self, dict columns not None, Py_ssize_t n_rows):
        cdef _Documents documents = _Documents()
        cdef Column column
        documents.columns = dict(columns)  # this also keeps the arrays alive
        self.key_tree, self.cells, self.n_rows = KeyTree(documents), Table(sizeof(Cells)), n_rows
        self.cells.reserve(len(columns))
        if len(columns) > MOST_COLUMNS:
            raise ValueError("there are too many columns")
        for name, column in columns.items():
            if column is None or column.n_rows != n_rows:
                raise ValueError("the columns differ in length")
            self.key_tree.add(TOP, name)
            (<Cells*>self.cells.data)[self.n_columns] = column.cells
            self.n_columns += 1
            self.has_text |= column.cells.type == STRING

    def __len__(self):
        return self.n_rows

    def __iter__(self):
        cdef Py_ssize_t row
        for row in range(self.n_rows):
            yield self.at(row)

    cdef object at(self, Py_ssize_t row):
        if not 0 <= row < self.n_rows:
            raise IndexError(row)
        cdef const Cells* cells = <Cells*>self.cells.data
        cdef Py_ssize_t i, text_size = 0
        if self.has_text:
            for i in range(self.n_columns):
                if cells[i].type == STRING:
                    text_size += cells[i].contents[row].text.size
        # One block holds the values, then the row's number as the record, and then the texts.
        cdef ScannedEvent event = ScannedEvent.__new__(ScannedEvent)
        cdef int64_t number = row
        cdef ScannedValue* value = <ScannedValue*>PyMem_Malloc(
            self.n_columns * sizeof(ScannedValue) + sizeof(number) + text_size
        )
        if value == NULL:
            raise MemoryError
        cdef char* record = <char*>(value + self.n_columns)
        cdef Py_ssize_t written = sizeof(number)
        memcpy(record, &number, sizeof(number))
        event.values, event.nodes = value, self.key_tree
        event.record, event.record_size = record, sizeof(number)
        for i in range(self.n_columns):
            if not has_value(cells + i, row):
                continue
            value[0] = ScannedValue(i + 1, NOT_AN_ITEM, cells[i].type, cells[i].contents[row])
            if value.type == STRING:
                memcpy(
                    record + written, cells[i].text + value.content.text.start,
                    value.content.text.size,
                )
                value.content.text.start = written
                written += value.content.text.size
            value += 1
        event.size = value - event.values
        return event


@cython.final
cdef class RowEvents(EventSequence):
    """The event of each row. `part_names` has the label's, weight's, id's and time's columns."""

    cdef RowFeatures features
    cdef Column label, weight, id, time

    def __cinit__(self, dict columns not None, Py_ssize_t n_rows, tuple part_names not None):
        if any([column.n_rows != n_rows for column in columns.values()]):
            raise ValueError("the columns differ in length")
        self.label, self.weight, self.id, self.time = map(columns.get, part_names)
        rest = {name: column for name, column in columns.items() if name not in part_names}
        self.features = RowFeatures(rest, n_rows)

    cdef object at(self, Py_ssize_t row):
        features = self.features.at(row)
        cdef Event event = new_event(features, cell(self.label, row), cell(self.weight, row))
        event.id, event.time = cell(self.id, row), cell(self.time, row)
        return event


cdef inline object cell(Column column, Py_ssize_t row):
    return None if column is None else column.value(row)
