"""JSON at speed: a scanner of records, a splitter of arrays, and a writer of columns."""

cimport cython
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, strlen, strncmp

from stream_perceptron._core.features.vocabulary cimport Vocabulary, same_bytes
from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport BOOLEAN, NOT_AN_ITEM, TOP, ScannedValue

from .text cimport DOUBTFUL, FEATURE, Cursor, Part, Scan, Scanner, read_number

__all__ = ["ElementSplitter", "JsonScanner", "object_lines"]

include "json_strings.pxi"
include "json_array.pxi"
include "json_columns.pxi"

cdef enum:
    # A record that goes past one of these is left to the decoder.
    MOST_KEYS = 4096
    LONGEST_KEY = 256  # bytes
    DEEPEST = 12
    PARENT_SIZE = 4  # bytes of the parent's node, which start a key's name in `by_name`


cdef struct Key:
    const char* literal  # the key, in quotes
    int32_t size
    int32_t next, first_inside  # the keys that came after it, and first inside it, the last time
    Part part
    uint64_t met_in  # the number of the last object that had it


@cython.final
cdef class JsonScanner(Scanner):
    """Expects each record to have the keys of the last, and looks a key up only if it does not."""

    cdef Vocabulary by_name  # of each node: its parent's number, and then its literal
    cdef Table key_table
    cdef Key* keys  # by node; TOP's `met_in` counts the objects
    cdef list literals

    def __init__(self, extractor, format):
        Scanner.__init__(self, extractor, format)
        self.decode = lambda record: extractor.features_of(format.document(record))
        self.by_name, self.literals, self.key_table = Vocabulary(), [], Table(sizeof(Key))
        self.key_table.reserve(MOST_KEYS)
        self.keys = <Key*>self.key_table.data
        cdef int32_t node
        for node in range(len(self.key_tree.keys)):  # TOP and the constants, which no key matches
            self.by_name.add(<const char*>&node, sizeof(node))

    cdef bint read_record(self, Scan* scan) noexcept nogil:
        cdef Cursor at = skip_spaces(scan, scan.start)
        if at[0] != b"{":
            return False
        at = read_object(self, scan, at, TOP, 1)
        return at != NULL and skip_spaces(scan, at) == scan.end


cdef inline Cursor skip_spaces(Scan* scan, Cursor at) noexcept nogil:
    while at[0] <= b" " and at[0] in b" \n\t\r" and at < scan.end:
        at += 1
    return at


cdef Cursor read_object(JsonScanner self, Scan* scan, Cursor at, int32_t parent,
                        int depth) noexcept nogil:
    cdef Key* keys = self.keys
    cdef int32_t* expected = &keys[parent].first_inside
    cdef Key* key
    cdef int32_t node
    keys[<int>TOP].met_in += 1
    cdef uint64_t number = keys[<int>TOP].met_in
    at = skip_spaces(scan, at + 1)
    if at[0] == b"}":
        return at + 1
    if depth > DEEPEST:
        return NULL
    while True:
        node = expected[0]
        key = keys + node
        if not (node and is_at(key, at, scan.end)):
            node = expected[0] = find_key(self, at, scan.end, parent)
            key = keys + node
        if not node or key.met_in == number:  # the decoder knows what to do with a repeated key
            return NULL
        key.met_in, expected = number, &key.next
        at += key.size
        if at[0] != b":":
            at = skip_spaces(scan, at)
            if at[0] != b":":
                return NULL
        at = skip_spaces(scan, at + 1)
        if key.part == FEATURE:
            at = read_value(self, scan, at, node, NOT_AN_ITEM, depth)
        elif key.part == DOUBTFUL:
            return NULL
        else:
            at = read_part(scan, at, key.part)
        if at == NULL:
            return NULL
        if at[0] != b",":
            at = skip_spaces(scan, at)
            if at[0] != b",":
                return at + 1 if at[0] == b"}" else NULL
        at = skip_spaces(scan, at + 1)


cdef inline bint is_at(Key* key, Cursor at, Cursor end) noexcept nogil:
    return end - at > key.size and same_bytes(<const char*>at, key.literal, key.size)


cdef Cursor read_list(JsonScanner self, Scan* scan, Cursor at, int32_t node,
                      int depth) noexcept nogil:
    cdef int position = 0
    at = skip_spaces(scan, at + 1)
    if at[0] == b"]":
        return at + 1
    while at[0] != b"[":  # a list in a list would need a position at each level
        at = read_value(self, scan, at, node, position, depth)
        if at == NULL:
            return NULL
        at = skip_spaces(scan, at)
        if at[0] != b",":
            return at + 1 if at[0] == b"]" else NULL
        at, position = skip_spaces(scan, at + 1), position + 1
    return NULL


cdef inline Cursor read_value(JsonScanner self, Scan* scan, Cursor at, int32_t node, int position,
                              int depth) noexcept nogil:
    if at[0] > b"9" and at[0] in b"{[n":  # the first test spares numbers and strings the others
        scan.is_flat = False
        if at[0] == b"{":
            return read_object(self, scan, at, node, depth + 1)
        if at[0] == b"[":
            return read_list(self, scan, at, node, depth + 1)
        return skip_word(at, b"null")
    cdef ScannedValue* value = scan.values + scan.n_values
    scan.n_values += 1
    value.node, value.position = node, position
    return read_scalar(scan, at, value)


cdef Cursor read_part(Scan* scan, Cursor at, Part part) noexcept nogil:
    if at[0] == b"n":
        return skip_word(at, b"null")
    scan.parts_found |= 1 << part
    return read_scalar(scan, at, scan.parts + <int>part)


cdef inline Cursor read_scalar(Scan* scan, Cursor at, ScannedValue* out) noexcept nogil:
    if at[0] == b'"':
        return read_string(scan, at + 1, out)
    if at[0] <= b"9":
        return read_number(at, scan.end, out)
    out.type, out.content.whole = BOOLEAN, at[0] == b"t"
    return skip_word(at, b"true") if at[0] == b"t" else skip_word(at, b"false")


cdef inline Cursor skip_word(Cursor at, const char* word) noexcept nogil:
    return at + strlen(word) if strncmp(<const char*>at, word, strlen(word)) == 0 else NULL


cdef int32_t find_key(JsonScanner self, Cursor at, Cursor end, int32_t parent) noexcept nogil:
    """The node of the key here, or 0. A key with escapes gets 0: it could respell another."""
    cdef Cursor last = skip_unescaped(at + 1, end) if at[0] == b'"' else NULL
    if last == NULL or last[0] != b'"' or last - at >= LONGEST_KEY:
        return 0
    cdef char[PARENT_SIZE + LONGEST_KEY] name
    cdef Py_ssize_t size = last + 1 - at
    memcpy(name, &parent, PARENT_SIZE)
    memcpy(name + PARENT_SIZE, at, size)
    cdef int32_t node = self.by_name.find(name, PARENT_SIZE + size)
    if node >= 0 or self.by_name.size == MOST_KEYS:
        return max(node, 0)
    return add_key(self, name, size, parent)


cdef int32_t add_key(JsonScanner self, const char* name, Py_ssize_t size,
                     int32_t parent) noexcept with gil:
    literal = name[PARENT_SIZE:PARENT_SIZE + size]
    key = literal[1:-1].decode()
    cdef Part part = FEATURE
    if parent == TOP:
        part = self.part_named(key)
    elif key == "values":  # perhaps of one of Spark's vectors, which the encoder reads from a dict
        part = DOUBTFUL
    self.literals.append(literal)
    cdef int32_t node = self.by_name.add(name, PARENT_SIZE + size)
    self.key_tree.add(parent, key)
    self.keys[node] = Key(<const char*>literal, size, 0, 0, part, 0)
    return node
