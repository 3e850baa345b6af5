# Cuts a JSON array into its elements as it streams by. The decoder judges what is in each.

cimport cython

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._batch import MAX_RECORD


cdef inline bint is_space(char byte) noexcept:
    return byte == b" " or byte == b"\n" or byte == b"\r" or byte == b"\t"


@cython.final
cdef class ElementSplitter:
    """An element ends at its own closing brace or bracket, or else before the next comma."""

    cdef str name
    cdef bytearray partial  # the part of the present element that earlier chunks held
    cdef Py_ssize_t depth, line, element_line
    cdef bint in_element, in_string, is_escaped

    def __cinit__(self, str name not None):
        self.name, self.partial, self.line = name, bytearray(), 1

    def feed(self, bytes chunk not None):
        """The elements that this chunk completes, and the line on which each starts."""
        cdef const char* data = chunk
        cdef Py_ssize_t at, start = 0
        cdef char byte
        cdef list elements = [], lines = []
        for at in range(len(chunk)):
            byte = data[at]
            if byte == b"\n":
                self.line += 1
                self.in_string = False  # no string holds one, so a lost quote ends here
            if self.in_string:
                self.in_string = self.is_escaped or byte != b'"'
                self.is_escaped = byte == b"\\" and not self.is_escaped
            elif is_space(byte):
                pass
            elif self.depth == 0:
                if byte != b"[":
                    raise ConnectorError(f"{self.name} line {self.line}: text follows the array")
                self.depth = 1
            elif self.depth == 1 and (byte == b"," or byte == b"]"):
                if self.in_element:
                    self.give(chunk[start:at].rstrip(), elements, lines)
                if byte == b"]":
                    self.depth = 0
            else:
                if not self.in_element:
                    self.in_element, self.element_line, start = True, self.line, at
                if byte == b'"':
                    self.in_string, self.is_escaped = True, False
                elif byte == b"{" or byte == b"[":
                    self.depth += 1
                elif (byte == b"}" or byte == b"]") and self.depth > 1:
                    self.depth -= 1
                    if self.depth == 1:
                        self.give(chunk[start:at + 1], elements, lines)
        if self.in_element:
            self.keep(chunk[start:])
        return elements, lines

    def finish(self):
        if self.depth:
            line = self.element_line if self.in_element else self.line
            raise ConnectorError(f"{self.name} line {line}: the JSON array is never closed")

    cdef int give(self, bytes rest, list elements, list lines) except -1:
        if self.partial:
            self.keep(rest)
            rest = bytes(self.partial).rstrip()
            self.partial.clear()
        elements.append(rest)
        lines.append(self.element_line)
        self.in_element = False
        return 0

    cdef int keep(self, bytes piece) except -1:
        self.partial += piece
        if len(self.partial) > MAX_RECORD:
            raise ConnectorError(
                f"{self.name} line {self.element_line}: an element of the JSON array is larger "
                "than 8 MiB, or is never closed"
            )
        return 0
