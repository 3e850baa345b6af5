"""From a JSON record's bytes to an event, with no Python object for its features.

It rejects nothing: whatever is wrong, rare or doubtful goes to msgspec, which is the judge.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.mem cimport PyMem_Malloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, strncmp

from stream_perceptron._core.features.row cimport (
    BOOLEAN,
    ESCAPED_STRING,
    FLOAT,
    INTEGER,
    NOT_AN_ITEM,
    STRING,
    TOP,
    Nodes,
    Row,
    Text,
    Value,
)
from stream_perceptron._core.features.vocabulary cimport Vocabulary, same_bytes
from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport Event, new_event

from .scanner_values cimport Cursor, read_escape, read_number, skip_plain_text, skip_utf8

from functools import partial

import msgspec

cdef object decode = msgspec.json.Decoder(dict).decode

cdef enum:
    MOST_KEYS = 4096
    LONGEST_KEY = 256
    DEEPEST = 12
    LONGEST_RECORD = 65536  # bytes, so that no list has NOT_AN_ITEM items
    PATIENCE = 32  # after so many misses in a row, only one record in so many is tried


cdef enum Part:
    LABEL, WEIGHT, ID, TIME, FEATURE


cdef struct Key:
    const char* literal  # the key, in quotes
    int32_t size
    int32_t next, first_inside  # the keys that came after it, and first inside it, the last time
    Part part
    uint64_t met_in  # the number of the last object that had it


def features_of(list parts, bytes record):
    document = decode(record)
    for name in parts:
        document.pop(name, None)
    return document


cdef inline Cursor skip_spaces(Cursor at) noexcept:
    while at[0] <= b" " and at[0] in b" \n\t\r":
        at += 1
    return at


@cython.final
cdef class Scanner:
    """Expects each record to have the keys of the last, and looks a key up only if it does not.

    The methods that take a cursor return the one after what they read, or NULL to give up.
    """

    cdef Nodes nodes
    cdef Vocabulary by_name  # of each node: its parent's number, and then its literal
    cdef Table key_table, value_table, text_table
    cdef Key* keys
    cdef list literals, part_names
    cdef uint64_t objects, misses
    # For the record at hand:
    cdef Cursor start, end
    cdef Value* value  # the next to be filled
    cdef char* text  # the next unescaped byte
    cdef Value[4] parts
    cdef unsigned int parts_found  # a bit for each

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
        if self.misses < PATIENCE or self.misses % PATIENCE == 0:
            if self.read_record(record):
                self.misses = 0
                return self.event(record)
        self.misses += 1
        return decode(record)

    cdef bint read_record(self, bytes record) except -1:
        cdef Py_ssize_t size = PyBytes_GET_SIZE(record)
        if size > LONGEST_RECORD:
            return False
        if size > self.text_table.capacity:
            self.value_table.reserve(size)  # a value and its comma take two bytes or more
            self.text_table.reserve(size)
        self.start = <Cursor>PyBytes_AS_STRING(record)
        self.end, self.parts_found = self.start + size, 0
        self.value, self.text = <Value*>self.value_table.data, self.text_table.data
        cdef Cursor at = skip_spaces(self.start)
        if at[0] != b"{":
            return False
        at = self.read_object(at, TOP, 1)
        return at != NULL and skip_spaces(at) == self.end

    cdef Event event(self, bytes record):
        cdef Row row = Row.__new__(Row)
        cdef Py_ssize_t values = <char*>self.value - self.value_table.data
        cdef Py_ssize_t text = self.text - self.text_table.data
        row.values = <Value*>PyMem_Malloc(values + text + 1)
        if row.values == NULL:
            raise MemoryError
        row.record, row.nodes, row.size = record, self.nodes, values // sizeof(Value)
        row.unescaped = <char*>row.values + values
        memcpy(row.values, self.value_table.data, values)
        memcpy(row.unescaped, self.text_table.data, text)
        cdef Event event = new_event(row, self.part(LABEL), self.part(WEIGHT))
        if self.parts_found >> ID:
            event.id, event.time = self.part(ID), self.part(TIME)
        return event

    cdef inline object part(self, Part part):
        cdef Value* value = self.parts + <int>part
        if not self.parts_found >> part & 1:
            return None
        if value.type == INTEGER:
            return value.content.whole
        if value.type == FLOAT:
            return value.content.number
        if value.type == BOOLEAN:
            return value.content.whole != 0
        cdef const char* text = <char*>self.start if value.type == STRING else self.text_table.data
        return PyUnicode_DecodeUTF8(text + value.content.text.start, value.content.text.size, NULL)

    cdef Cursor read_object(self, Cursor at, int32_t parent, int depth) except? NULL:
        cdef int32_t* expected = &self.keys[parent].first_inside
        cdef Key* key
        cdef int32_t node
        self.objects += 1
        cdef uint64_t number = self.objects
        at = skip_spaces(at + 1)
        if at[0] == b"}":
            return at + 1
        while depth <= DEEPEST:
            node = expected[0]
            key = self.keys + node
            if not (node and self.is_at(key, at)):
                node = expected[0] = self.find_key(at, parent)
                key = self.keys + node
            if not node or key.met_in == number:
                return NULL
            key.met_in, expected = number, &key.next
            at += key.size
            if at[0] != b":":
                at = skip_spaces(at)
                if at[0] != b":":
                    return NULL
            at = skip_spaces(at + 1)
            if key.part == FEATURE:
                at = self.read_value(at, node, NOT_AN_ITEM, depth)
            else:
                at = self.read_part(at, key.part)
            if at == NULL:
                return NULL
            if at[0] != b",":
                at = skip_spaces(at)
                if at[0] != b",":
                    return at + 1 if at[0] == b"}" else NULL
            at = skip_spaces(at + 1)
        return NULL

    cdef inline bint is_at(self, Key* key, Cursor at) noexcept:
        return self.end - at > key.size and same_bytes(<const char*>at, key.literal, key.size)

    cdef Cursor read_list(self, Cursor at, int32_t node, int depth) except? NULL:
        cdef int position = 0
        at = skip_spaces(at + 1)
        if at[0] == b"]":
            return at + 1
        while at[0] != b"[":  # a list in a list would need a position at each level
            at = self.read_value(at, node, position, depth)
            if at == NULL:
                return NULL
            at = skip_spaces(at)
            if at[0] != b",":
                return at + 1 if at[0] == b"]" else NULL
            at, position = skip_spaces(at + 1), position + 1
        return NULL

    cdef inline Cursor read_value(self, Cursor at, int32_t node, int position,
                                  int depth) except? NULL:
        cdef Value* value = self.value
        if at[0] > b"9":
            if at[0] == b"{":
                return self.read_object(at, node, depth + 1)
            if at[0] == b"[":
                return self.read_list(at, node, depth + 1)
            if not strncmp(<const char*>at, b"null", 4):
                return at + 4
        value.node, value.position = node, position
        self.value = value + 1
        return self.read_scalar(at, value)

    cdef Cursor read_part(self, Cursor at, Part part) noexcept:
        if at[0] == b"n" and not strncmp(<const char*>at, b"null", 4):
            return at + 4
        self.parts_found |= 1 << part
        return self.read_scalar(at, self.parts + <int>part)

    cdef inline Cursor read_scalar(self, Cursor at, Value* out) noexcept:
        if at[0] == b'"':
            return self.read_string(at + 1, out)
        if at[0] <= b"9":
            return read_number(at, self.end, out)
        out.type, out.content.whole = BOOLEAN, at[0] == b"t"
        if not strncmp(<const char*>at, b"true", 4):
            return at + 4
        return at + 5 if strncmp(<const char*>at, b"false", 5) == 0 else NULL

    cdef inline Cursor skip_unescaped(self, Cursor at) noexcept:
        """Stops at a quote or a backslash."""
        at = skip_plain_text(at, self.end)
        while at[0] >= 128:
            at = skip_utf8(at)
            if at == NULL:
                return NULL
            at = skip_plain_text(at, self.end)
        return at if at[0] >= 32 else NULL

    cdef Cursor read_string(self, Cursor first, Value* out) noexcept:
        cdef Cursor at = self.skip_unescaped(first)
        if at != NULL and at[0] == b'"':
            out.type, out.content.text = STRING, Text(first - self.start, at - first)
            return at + 1
        cdef char* text = self.text
        while at != NULL:
            memcpy(self.text, first, at - first)
            self.text += at - first
            if at[0] == b'"':
                out.type = ESCAPED_STRING
                out.content.text = Text(text - self.text_table.data, self.text - text)
                return at + 1
            first = read_escape(at, &self.text)
            at = self.skip_unescaped(first) if first != NULL else NULL
        return NULL

    cdef int32_t find_key(self, Cursor at, int32_t parent) except -1:
        """The node of the key here, or 0. One with escapes could be another's second spelling."""
        cdef Cursor last = self.skip_unescaped(at + 1) if at[0] == b'"' else NULL
        if last == NULL or last[0] != b'"' or last - at >= LONGEST_KEY:
            return 0
        cdef char[4 + LONGEST_KEY] name
        cdef Py_ssize_t size = last + 1 - at
        memcpy(name, &parent, 4)
        memcpy(name + 4, at, size)
        cdef int32_t node = self.by_name.find(name, 4 + size)
        if node >= 0 or self.by_name.size == MOST_KEYS:
            return max(node, 0)
        literal = (<const char*>at)[:size]
        key = literal[1:-1].decode()
        cdef Part part = FEATURE
        if parent == TOP and key in self.part_names:
            part = <Part><int>self.part_names.index(key)
        self.literals.append(literal)
        node = self.by_name.add(name, 4 + size)
        self.nodes.add(parent, key)
        self.keys[node] = Key(<const char*>literal, size, 0, 0, part, 0)
        return node
