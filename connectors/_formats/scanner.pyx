"""From a JSON record's bytes to an event, with no Python object for its features.

It rejects nothing: whatever is wrong, rare or doubtful goes to msgspec, which is the judge.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.mem cimport PyMem_Malloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memcpy, strncmp

from stream_perceptron._core.features.row cimport (
    BOOLEAN,
    ESCAPED_STRING,
    FLOAT,
    INTEGER,
    NOT_AN_ITEM,
    STRING,
    TOP,
    Row,
    Text,
)
from stream_perceptron._core.features.vocabulary cimport same_bytes
from stream_perceptron._events.event cimport new_event

from .scanner_values cimport read_escape, read_number, skip_plain_text, skip_utf8

from functools import partial

import msgspec

cdef object decode = msgspec.json.Decoder(dict).decode

cdef enum:
    MOST_KEYS = 4096
    LONGEST_KEY = 256
    DEEPEST = 12
    PATIENCE = 32  # after so many misses in a row, only one record in so many is tried


def features_of(list parts, bytes record):
    document = decode(record)
    for name in parts:
        document.pop(name, None)
    return document


@cython.final
cdef class Scanner:
    """Expects each record to have the keys of the last, and looks a key up only if it does not."""

    def __cinit__(self, fields):
        self.part_names = [fields.label, fields.weight, fields.id, fields.time]
        self.nodes = Nodes(partial(features_of, self.part_names))
        self.by_name, self.literals = Vocabulary(), []
        self.key_table, self.value_table = Table(sizeof(Key)), Table(sizeof(Value))
        self.text_table = Table(1)
        self.key_table.reserve(MOST_KEYS)
        self.keys = <Key*>self.key_table.data
        self.by_name.add(b"", 0)  # for TOP

    def scan(self, bytes record not None):
        """An event with its parts as they were given, or else what msgspec makes of the record."""
        cdef Cursor start = <Cursor>PyBytes_AS_STRING(record)
        cdef Py_ssize_t room = min(len(record), <Py_ssize_t>LONGEST_RECORD)
        cdef Scan scan
        if self.misses < PATIENCE or self.misses % PATIENCE == 0:
            self.value_table.reserve(most_values(room))
            self.text_table.reserve(room)
            scan.values, scan.unescaped = <Value*>self.value_table.data, self.text_table.data
            if self.read_record(start, start + len(record), &scan):
                self.misses = 0
                return event_of(self.nodes, record, &scan)
        self.misses += 1
        return decode(record)

    cdef bint read_record(self, Cursor start, Cursor end, Scan* out) noexcept nogil:
        """`out` comes with room for the values and the text. A control character is at `end`."""
        if end - start > LONGEST_RECORD:
            return False
        self.start, self.end, self.out = start, end, out
        out.start, out.end = start, end
        self.value, self.text, out.parts_found = out.values, out.unescaped, 0
        cdef Cursor at = skip_spaces(self, start)
        if at[0] != b"{":
            return False
        at = read_object(self, at, TOP, 1)
        out.n_values, out.n_unescaped = self.value - out.values, self.text - out.unescaped
        return at != NULL and skip_spaces(self, at) == end


cdef Event event_of(Nodes nodes, bytes source, const Scan* scan):
    """It keeps `source`, in which the record lies, and nothing of the scan's own memory."""
    cdef Row row = Row.__new__(Row)
    cdef Py_ssize_t size = scan.n_values * sizeof(Value)
    row.values = <Value*>PyMem_Malloc(size + scan.n_unescaped + 1)
    if row.values == NULL:
        raise MemoryError
    row.source, row.nodes, row.size = source, nodes, scan.n_values
    row.record, row.record_size = <const char*>scan.start, scan.end - scan.start
    row.unescaped = <char*>row.values + size
    memcpy(row.values, scan.values, size)
    memcpy(row.unescaped, scan.unescaped, scan.n_unescaped)
    cdef Event event = new_event(row, part_of(row, scan, LABEL), part_of(row, scan, WEIGHT))
    if scan.parts_found >> ID:
        event.id, event.time = part_of(row, scan, ID), part_of(row, scan, TIME)
    return event


cdef inline object part_of(Row row, const Scan* scan, Part part):
    cdef const Value* value = &scan.parts[<int>part]
    if not scan.parts_found >> part & 1:
        return None
    if value.type == INTEGER:
        return value.content.whole
    if value.type == FLOAT:
        return value.content.number
    if value.type == BOOLEAN:
        return value.content.whole != 0
    cdef const char* text = row.record if value.type == STRING else row.unescaped
    return PyUnicode_DecodeUTF8(text + value.content.text.start, value.content.text.size, NULL)


# Each of these takes a cursor, and returns the one after what it read, or NULL to give up.

cdef inline Cursor skip_spaces(Scanner self, Cursor at) noexcept nogil:
    while at[0] <= b" " and at[0] in b" \n\t\r" and at < self.end:
        at += 1
    return at


cdef Cursor read_object(Scanner self, Cursor at, int32_t parent, int depth) noexcept nogil:
    cdef int32_t* expected = &self.keys[parent].first_inside
    cdef Key* key
    cdef int32_t node
    self.objects += 1
    cdef uint64_t number = self.objects
    at = skip_spaces(self, at + 1)
    if at[0] == b"}":
        return at + 1
    while depth <= DEEPEST:
        node = expected[0]
        key = self.keys + node
        if not (node and is_at(self, key, at)):
            node = expected[0] = find_key(self, at, parent)
            key = self.keys + node
        if not node or key.met_in == number:
            return NULL
        key.met_in, expected = number, &key.next
        at += key.size
        if at[0] != b":":
            at = skip_spaces(self, at)
            if at[0] != b":":
                return NULL
        at = skip_spaces(self, at + 1)
        if key.part == FEATURE:
            at = read_value(self, at, node, NOT_AN_ITEM, depth)
        else:
            at = read_part(self, at, key.part)
        if at == NULL:
            return NULL
        if at[0] != b",":
            at = skip_spaces(self, at)
            if at[0] != b",":
                return at + 1 if at[0] == b"}" else NULL
        at = skip_spaces(self, at + 1)
    return NULL


cdef inline bint is_at(Scanner self, Key* key, Cursor at) noexcept nogil:
    return self.end - at > key.size and same_bytes(<const char*>at, key.literal, key.size)


cdef Cursor read_list(Scanner self, Cursor at, int32_t node, int depth) noexcept nogil:
    cdef int position = 0
    at = skip_spaces(self, at + 1)
    if at[0] == b"]":
        return at + 1
    while at[0] != b"[":  # a list in a list would need a position at each level
        at = read_value(self, at, node, position, depth)
        if at == NULL:
            return NULL
        at = skip_spaces(self, at)
        if at[0] != b",":
            return at + 1 if at[0] == b"]" else NULL
        at, position = skip_spaces(self, at + 1), position + 1
    return NULL


cdef inline Cursor read_value(Scanner self, Cursor at, int32_t node, int position,
                              int depth) noexcept nogil:
    cdef Value* value = self.value
    if at[0] > b"9":
        if at[0] == b"{":
            return read_object(self, at, node, depth + 1)
        if at[0] == b"[":
            return read_list(self, at, node, depth + 1)
        if not strncmp(<const char*>at, b"null", 4):
            return at + 4
    value.node, value.position = node, position
    self.value = value + 1
    return read_scalar(self, at, value)


cdef Cursor read_part(Scanner self, Cursor at, Part part) noexcept nogil:
    if at[0] == b"n" and not strncmp(<const char*>at, b"null", 4):
        return at + 4
    self.out.parts_found |= 1 << part
    return read_scalar(self, at, self.out.parts + <int>part)


cdef inline Cursor read_scalar(Scanner self, Cursor at, Value* out) noexcept nogil:
    if at[0] == b'"':
        return read_string(self, at + 1, out)
    if at[0] <= b"9":
        return read_number(at, self.end, out)
    out.type, out.content.whole = BOOLEAN, at[0] == b"t"
    if not strncmp(<const char*>at, b"true", 4):
        return at + 4
    return at + 5 if strncmp(<const char*>at, b"false", 5) == 0 else NULL


cdef inline Cursor skip_unescaped(Scanner self, Cursor at) noexcept nogil:
    """Stops at a quote or a backslash."""
    at = skip_plain_text(at, self.end)
    while at[0] >= 128:
        at = skip_utf8(at)
        if at == NULL:
            return NULL
        at = skip_plain_text(at, self.end)
    return at if at[0] >= 32 else NULL


cdef Cursor read_string(Scanner self, Cursor first, Value* out) noexcept nogil:
    cdef Cursor at = skip_unescaped(self, first)
    if at != NULL and at[0] == b'"':
        out.type, out.content.text = STRING, Text(first - self.start, at - first)
        return at + 1
    cdef char* text = self.text
    while at != NULL:
        memcpy(self.text, first, at - first)
        self.text += at - first
        if at[0] == b'"':
            out.type = ESCAPED_STRING
            out.content.text = Text(text - self.out.unescaped, self.text - text)
            return at + 1
        first = read_escape(at, &self.text)
        at = skip_unescaped(self, first) if first != NULL else NULL
    return NULL


cdef int32_t find_key(Scanner self, Cursor at, int32_t parent) noexcept nogil:
    """The node of the key here, or 0. One with escapes could be another's second spelling."""
    cdef Cursor last = skip_unescaped(self, at + 1) if at[0] == b'"' else NULL
    if last == NULL or last[0] != b'"' or last - at >= LONGEST_KEY:
        return 0
    cdef char[4 + LONGEST_KEY] name
    cdef Py_ssize_t size = last + 1 - at
    memcpy(name, &parent, 4)
    memcpy(name + 4, at, size)
    cdef int32_t node = self.by_name.find(name, 4 + size)
    if node >= 0 or self.by_name.size == MOST_KEYS:
        return max(node, 0)
    return add_key(self, name, size, parent)


cdef int32_t add_key(Scanner self, const char* name, Py_ssize_t size,
                     int32_t parent) noexcept with gil:
    literal = name[4:4 + size]
    key = literal[1:-1].decode()
    cdef Part part = FEATURE
    if parent == TOP and key in self.part_names:
        part = <Part><int>self.part_names.index(key)
    self.literals.append(literal)
    cdef int32_t node = self.by_name.add(name, 4 + size)
    self.nodes.add(parent, key)
    self.keys[node] = Key(<const char*>literal, size, 0, 0, part, 0)
    return node
