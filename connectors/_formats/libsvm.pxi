# libsvm's lines: `parse_libsvm` is the judge, and the scanner reads the usual ones.

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memchr, strncmp

from stream_perceptron._events.event cimport NOT_AN_ITEM, STRING, TOP, Text

from stream_perceptron._errors import BadEvent

cdef Py_ssize_t NODE_DIGITS = len(str(MOST_NODES))
cdef list INDEX_NAMES = [str(index) for index in range(4096)]  # made once for the usual indices


@cython.final
cdef class LibsvmScanner(Scanner):
    """Takes lines whose indices ascend, as the format asks, and are below about 65,000."""

    cdef int32_t first_node  # that of index 0; the others follow in order

    def __init__(self, extractor, format, labels):
        Scanner.__init__(self, extractor, format)
        self.label_of, self.first_node = labels, len(self.key_tree.keys)

    cdef bint read_record(self, Scan* scan) noexcept nogil:
        cdef Cursor after, at = scan.start
        while b" " < at[0] < LAST_ASCII and at[0] not in b":,#":
            at += 1
        if at == scan.start:
            return False
        scan.parts[<int>LABEL].type = STRING
        scan.parts[<int>LABEL].content.text = Text(0, at - scan.start)
        scan.parts_found = 1 << LABEL
        cdef ScannedValue* value = scan.values
        cdef uint64_t index, least_index = 0
        while at[0] in b" \t":
            while at[0] in b" \t":
                at += 1
            index = 0
            if not is_digit(at[0]):
                if strncmp(<const char*>at, b"qid:", 4):
                    break
                at = read_digits(at + 4, &index)
                continue
            after = read_digits(at, &index)
            if after[0] != b":" or after - at > NODE_DIGITS:
                return False
            if index < least_index or self.first_node + index > MOST_NODES:
                return False
            at = read_decimal(after + 1, scan.end, value)
            if at == NULL or at == after + 1:
                return False
            value.node, value.position = self.first_node + index, NOT_AN_ITEM
            value, least_index = value + 1, index + 1
        scan.n_values = value - scan.values
        return at == scan.end or at[0] == b"#"

    cdef Event make_event(self, bytes source, const Scan* scan):
        """Adds the keys here, so that the scanning thread never needs the GIL."""
        cdef list keys = self.key_tree.keys
        while scan.n_values and len(keys) <= scan.values[scan.n_values - 1].node:
            self.key_tree.add(TOP, str(len(keys) - self.first_node))
        return Scanner.make_event(self, source, scan)


def parse_libsvm(str label_field not None, labels, bytes line not None):
    cdef const char* at = line
    cdef const char* end = <const char*>memchr(at, b"#", len(line))
    cdef const char* word
    cdef const char* colon
    cdef Py_ssize_t index, size
    cdef double number
    cdef bint first = True
    cdef dict event = {}
    if end == NULL:
        end = at + len(line)
    while True:
        while at < end and is_space(at[0]):
            at += 1
        if at == end:
            return event
        word, index = at, 0
        while at < end and is_digit(at[0]) and at - word < INTEGER_DIGITS:
            index = index * 10 + (at[0] - ord("0"))
            at += 1
        colon = at
        while at < end and not is_space(at[0]):
            at += 1
        if word < colon < at and colon[0] == b":" and parse_number(colon + 1, at, &number):
            size = len(event)
            event[INDEX_NAMES[index] if index < len(INDEX_NAMES) else str(index)] = number
            if len(event) == size:
                raise BadEvent(f"index {index} is given twice", "malformed")
        else:
            text = PyUnicode_DecodeUTF8(<char*>word, at - word, NULL)
            if first and ":" not in text and "," not in text:
                event[label_field] = labels[text]
            elif not (text.startswith("qid:") or (colon > word and text.lower().endswith(":nan"))):
                expected = "one label" if first else "INDEX:NUMBER"
                raise BadEvent(f"{text!r:.40} is not {expected}", "malformed")
        first = False
