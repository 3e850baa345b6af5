"""A table's rows as events, read straight from its columns' arrays."""

cimport cython
from cpython.mem cimport PyMem_Malloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport NAN, isnan
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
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
    Text,
    ValueType,
)

import numpy as np

MOST_COLUMNS = 60_000  # a value names its column in 16 bits
MOST_TEXT = UINT32_MAX  # bytes in all columns; a value finds its text by 32 bits

cdef Py_ssize_t TILE_VALUES = 1024  # 16 KiB, which stay in the processor's nearest cache
cdef uint64_t MULTIPLIER = 0x9E3779B97F4A7C15ULL  # odd, so that multiplying loses nothing
cdef uint64_t NULL_WORD = 0x7FF8DEAD0000BEEFULL  # stands for a null in a checksum


cdef struct Cells:  # what compiled code needs of a Column
    ValueType type
    const Content* entries
    const int32_t* codes  # each row's entry; NULL if each row has an entry of its own
    const uint8_t* is_present  # NULL if no row is null


cdef inline Py_ssize_t entry_of(const Cells* cells, Py_ssize_t row) noexcept:
    return row if cells.codes == NULL else cells.codes[row]


cdef inline bint is_null(const Cells* cells, Py_ssize_t row) noexcept:
    return cells.is_present != NULL and not cells.is_present[row]


cdef inline uint64_t fold(uint64_t checksum, uint64_t word) noexcept:
    """States keep checksums that were made with this, so it must never change."""
    checksum = (checksum ^ word) * MULTIPLIER
    return checksum ^ checksum >> 32


cdef inline uint64_t word_of(Content content, ValueType type) noexcept:
    return NULL_WORD if type == FLOAT and isnan(content.number) else <uint64_t>content.whole


cdef uint64_t hash_text(const char* text, Py_ssize_t size) noexcept:
    cdef uint64_t word = 0, checksum = size
    cdef Py_ssize_t i
    for i in range(size):
        word = word << 8 | <uint8_t>text[i]
        if i % 8 == 7:
            checksum = fold(checksum, word)
    return fold(checksum, word)


cdef const void* address_of(array) except? NULL:
    if array is None or not array.size:
        return NULL
    cdef const uint8_t[::1] buffer = array.reshape(-1).view(np.uint8)
    return &buffer[0]


@cython.final
cdef class Column:
    """A column of floats, integers or booleans, or of texts in UTF-8.

    Texts follow each other in `text`, and their entries are their sizes. With `codes`, the entries
    are a dictionary that the codes index. A null's code may be any number.
    """

    cdef Cells cells
    cdef readonly Py_ssize_t n_rows, longest_text
    cdef readonly bytes text
    cdef object given_entries, entries, codes, is_present

    def __cinit__(self, entries, is_present=None, bytes text=None, codes=None):
        if entries.ndim != 1:
            raise ValueError("a column has one dimension")
        self.given_entries, self.text = entries, text or b""
        if text is not None:
            self.cells.type, entries = STRING, self.spans(np.ascontiguousarray(entries, np.int64))
        elif entries.dtype.kind == "f":
            self.cells.type, entries = FLOAT, np.ascontiguousarray(entries, np.float64)
        else:
            self.cells.type = BOOLEAN if entries.dtype.kind == "b" else INTEGER
            entries = np.ascontiguousarray(entries, np.int64)
        if codes is not None:
            if not len(entries):
                raise ValueError("a dictionary has no entries")
            # As unsigned numbers, negative codes are too large as well.
            unsigned = codes.reshape(-1).astype(np.uint32)
            codes = np.minimum(unsigned, min(len(entries), 2**31) - 1, out=unsigned)
        self.n_rows = len(entries if codes is None else codes)
        if is_present is not None:
            is_present = np.ascontiguousarray(is_present, np.bool_).reshape(self.n_rows)
        self.entries, self.codes, self.is_present = entries, codes, is_present
        self.cells.entries = <const Content*>address_of(entries)
        self.cells.codes = <const int32_t*>address_of(codes)
        self.cells.is_present = <const uint8_t*>address_of(is_present)

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef object spans(self, const int64_t[::1] sizes):
        """A `Text` for each size."""
        spans = np.empty((len(sizes), 2), np.uint32)
        cdef Text* texts = <Text*>address_of(spans)
        cdef int64_t i, start = 0, longest = 0, end = min(len(self.text), MOST_TEXT)
        for i in range(sizes.shape[0]):
            if not 0 <= sizes[i] <= end - start:
                raise ValueError("a cell lies outside its column's text, or there is too much")
            texts[i] = Text(start, sizes[i])
            start, longest = start + sizes[i], max(longest, sizes[i])
        self.longest_text = longest
        return spans

    @staticmethod
    def of_nulls(Py_ssize_t n_rows):
        return Column(np.full(n_rows, NAN))

    @staticmethod
    def of_texts(list texts not None):
        """From strings, with None for a null. Raises TypeError or UnicodeEncodeError."""
        cdef str text
        encoded = [b"" if text is None else text.encode() for text in texts]
        sizes = np.array(list(map(len, encoded)), np.int64)
        return Column(sizes, [text is not None for text in texts], b"".join(encoded))

    def take(self, codes, is_present=None):
        """The column that has this one as its dictionary."""
        if self.codes is not None:
            raise ValueError("a dictionary has no dictionary of its own")
        if not self.n_rows:
            return Column.of_nulls(len(codes))
        if self.is_present is not None and not self.is_present.all():
            has_entry = self.is_present.take(codes, mode="clip")
            is_present = has_entry if is_present is None else has_entry & is_present
        text = self.text if self.cells.type == STRING else None
        return Column(self.given_entries, is_present, text, codes)

    @cython.boundscheck(False)
    @cython.wraparound(False)
    def add_to_checksums(self, uint64_t[::1] checksums not None):
        """Folds each cell into the checksum of its row."""
        if checksums.shape[0] != self.n_rows:
            raise ValueError("there is one checksum for each row")
        cdef Cells cells = self.cells
        cdef const Content* words = cells.entries
        cdef Table hashes
        if cells.type == STRING:
            hashes = self.hash_entries()
            words = <const Content*>hashes.data
        cdef Py_ssize_t row
        cdef uint64_t word
        if cells.codes == NULL and cells.is_present == NULL:  # the usual case, with no branches
            for row in range(self.n_rows):
                checksums[row] = fold(checksums[row], word_of(words[row], cells.type))
            return
        for row in range(self.n_rows):
            word = word_of(words[entry_of(&cells, row)], cells.type)
            checksums[row] = fold(checksums[row], NULL_WORD if is_null(&cells, row) else word)

    cdef Table hash_entries(self):
        cdef Table hashes = Table(sizeof(uint64_t))
        cdef const Content* entries = self.cells.entries
        cdef const char* text = self.text
        cdef Py_ssize_t i
        hashes.reserve(len(self.entries))
        for i in range(len(self.entries)):
            (<uint64_t*>hashes.data)[i] = hash_text(
                text + entries[i].text.start, entries[i].text.size
            )
        return hashes

    cdef void write_values(self, ScannedValue* out, Py_ssize_t stride, Py_ssize_t first,
                           Py_ssize_t stop, int node, uint32_t text_start) noexcept:
        """Those of the rows from `first` to `stop`. `text_start` is added to each text's start."""
        cdef Cells cells = self.cells
        cdef ScannedValue value = ScannedValue(node, NOT_AN_ITEM, cells.type, cells.entries[0])
        cdef Py_ssize_t row
        for row in range(first, stop):
            value.content = cells.entries[entry_of(&cells, row)]
            out[0] = value
            if cells.type == STRING:
                out.content.text.start += text_start
            if is_null(&cells, row):
                out.type, out.content.number = FLOAT, NAN
            out += stride

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef list to_list(self):
        """Rows with one entry share its object."""
        cdef Py_ssize_t i, row
        cdef list entries = [None] * len(self.entries), rows = [None] * self.n_rows
        for row in range(self.n_rows):
            if not is_null(&self.cells, row):
                i = entry_of(&self.cells, row)
                if entries[i] is None:
                    entries[i] = self.python_value(self.cells.entries[i])
                rows[row] = entries[i]
        return rows

    cdef inline object python_value(self, Content entry):
        if self.cells.type == FLOAT:
            return None if isnan(entry.number) else entry.number
        if self.cells.type == STRING:
            return PyUnicode_DecodeUTF8(<char*>self.text + entry.text.start, entry.text.size, NULL)
        return entry.whole if self.cells.type == INTEGER else entry.whole != 0


@cython.final
cdef class RowFeatures(EventSequence):
    """The features of each row, as the model takes them, with no Python object for a cell."""

    cdef KeyTree key_tree
    cdef list columns
    cdef bytes text  # of all the columns
    cdef Py_ssize_t n_rows, n_columns
    # The values of a few rows, row after row. Reading one row from all the columns would be
    # slower, since their arrays start at like addresses and so compete for the same cache lines.
    cdef Table tile
    cdef Py_ssize_t tile_start, tile_stop

    def __cinit__(self, dict columns not None, Py_ssize_t n_rows):
        self.columns, self.n_rows, self.n_columns = list(columns.values()), n_rows, len(columns)
        if any([(<Column?>each).n_rows != n_rows for each in self.columns]):
            raise ValueError("the columns differ in length")
        self.text = b"".join([each.text for each in self.columns])
        if self.n_columns > MOST_COLUMNS or len(self.text) > MOST_TEXT:
            raise ValueError("there are too many columns, or too much text")
        self.key_tree, self.tile = KeyTree(), Table(sizeof(ScannedValue))
        self.tile.reserve(TILE_VALUES + self.n_columns)
        for name in columns:
            self.key_tree.add(TOP, name)

    def __len__(self):
        return self.n_rows

    def __iter__(self):
        cdef Py_ssize_t row
        for row in range(self.n_rows):
            yield self.at(row)

    cdef object at(self, Py_ssize_t row):
        if not 0 <= row < self.n_rows:
            raise IndexError(row)
        if not self.tile_start <= row < self.tile_stop:
            self.fill_tile(row)
        cdef ScannedEvent event = ScannedEvent.__new__(ScannedEvent)
        cdef Py_ssize_t row_size = self.n_columns * sizeof(ScannedValue)
        event.values = <ScannedValue*>PyMem_Malloc(row_size)
        if event.values == NULL:
            raise MemoryError
        memcpy(event.values, self.tile.data + (row - self.tile_start) * row_size, row_size)
        event.size, event.nodes = self.n_columns, self.key_tree
        event.source, event.record = self.text, self.text
        return event

    cdef int fill_tile(self, Py_ssize_t first) except -1:
        cdef Py_ssize_t i, tile_rows = 1 + TILE_VALUES // max(self.n_columns, 1)
        cdef Py_ssize_t stop = min(first + tile_rows, self.n_rows)
        cdef ScannedValue* values = <ScannedValue*>self.tile.data
        cdef uint32_t text_start = 0
        cdef Column column
        for i, column in enumerate(self.columns):
            column.write_values(values + i, self.n_columns, first, stop, TOP + 1 + i, text_start)
            text_start += len(column.text)
        self.tile_start, self.tile_stop = first, stop
        return 0


@cython.final
cdef class RowEvents(EventSequence):
    """The event of each row. `part_names` is the extractor's."""

    cdef RowFeatures features
    cdef list labels, weights, ids, times, compared  # each None if there is no such column

    def __cinit__(self, dict columns not None, Py_ssize_t n_rows, tuple part_names not None):
        parts = [<Column?>columns[name] if name in columns else None for name in part_names]
        self.labels, self.weights, self.ids, self.times, self.compared = [
            None if part is None else (<Column>part).to_list() for part in parts
        ]
        rest = {name: column for name, column in columns.items() if name not in part_names}
        self.features = RowFeatures(rest, n_rows)

    cdef object at(self, Py_ssize_t row):
        cdef Event event = Event.__new__(Event)
        event.features = self.features.at(row)
        if self.labels is not None:
            event.label = self.labels[row]
        if self.weights is not None:
            event.weight = self.weights[row]
        if self.ids is not None:
            event.id = self.ids[row]
        if self.times is not None:
            event.time = self.times[row]
        if self.compared is not None:
            event.compared = self.compared[row]
        return event
