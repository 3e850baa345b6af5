# Scans the rows of CSV. `Columns`, in cells.pxi, is the judge of any row that is not plain.

cimport cython
from libc.math cimport NAN
from libc.string cimport memchr, memcmp, memcpy

from stream_perceptron._events.event cimport (
    BOOLEAN,
    ESCAPED_STRING,
    NOT_AN_ITEM,
    STRING,
    TOP,
    Text,
)

cdef enum:
    LONGEST_NUMBER = 40  # bytes, of one with a decimal comma
    MOST_NODES = 65535  # a value names its key in 16 bits


cdef enum Verdict:  # on a cell
    HAS_VALUE, IS_MISSING, IS_DOUBTFUL


cdef struct ScannedColumn:
    ColumnKind kind
    Part part
    int32_t node


@cython.final
cdef class CsvScanner(Scanner):
    """`header` is the header's row, which a later row may repeat."""

    cdef Table column_table
    cdef ScannedColumn* columns
    cdef Py_ssize_t n_columns, header_size
    cdef bytes header
    cdef const char* header_text
    cdef unsigned char delimiter
    cdef bint decimal_comma, is_usable

    def __init__(self, extractor, format, Columns columns not None, bytes header not None):
        Scanner.__init__(self, extractor, format)
        self.label_of, self.id_of = columns.labels, id_value
        self.delimiter, self.decimal_comma = columns.delimiter, columns.decimal_comma
        self.header = header.removesuffix(b"\n")
        self.header_text, self.header_size = self.header, len(self.header)
        self.n_columns, self.column_table = len(columns.names), Table(sizeof(ScannedColumn))
        self.column_table.reserve(self.n_columns)
        self.columns = <ScannedColumn*>self.column_table.data
        # Spaces come in runs, and the other delimiters here could be taken for part of a number.
        self.is_usable = chr(self.delimiter) not in " .+-eE0123456789"
        cdef ScannedColumn* column = self.columns
        for name, kind in zip(columns.names, columns.kinds):
            column.kind, column.part = kind, self.part_named(name)
            column.node = self.key_tree.add(TOP, name)
            if column.part == DOUBTFUL or column.node > MOST_NODES:
                self.is_usable = False
            column += 1

    cdef bint read_record(self, Scan* scan) noexcept nogil:
        if not self.is_usable or repeats_header(self, scan):
            return False
        cdef const ScannedColumn* column = self.columns
        cdef const ScannedColumn* last_column = column + self.n_columns - 1
        cdef Cursor after, at = scan.start
        cdef ScannedValue* value
        cdef Verdict verdict
        while True:
            if column.part == FEATURE:
                value = scan.values + scan.n_values
            else:
                value = scan.parts + <int>column.part
            after = NULL
            if may_be_number(column.kind) and not self.decimal_comma:
                after = read_decimal(at, scan.end, value)
            if after > at and (after[0] == self.delimiter or after == scan.end):
                at, verdict = after, HAS_VALUE
            else:
                at = read_cell(self, scan, at, column, value, &verdict)
                if at == NULL or verdict == IS_DOUBTFUL:
                    return False
            if verdict == HAS_VALUE and column.part == FEATURE:
                value.node, value.position = column.node, NOT_AN_ITEM
                scan.n_values += 1
            elif verdict == HAS_VALUE:
                scan.parts_found |= 1 << column.part
            if column == last_column:
                return scan.end - at <= 1  # a delimiter may end the row
            if at == scan.end:
                return False
            at, column = at + 1, column + 1


cdef inline bint repeats_header(CsvScanner self, const Scan* scan) noexcept nogil:
    """Also true of a row with a byte-order mark, as the header of a file that `cat` appended."""
    cdef Py_ssize_t size = scan.end - scan.start
    if size >= 3 and not memcmp(scan.start, b"\xef\xbb\xbf", 3):
        return True
    return size == self.header_size and not memcmp(scan.start, self.header_text, size)


cdef Cursor read_cell(CsvScanner self, Scan* scan, Cursor at, const ScannedColumn* column,
                      ScannedValue* out, Verdict* verdict_out) noexcept nogil:
    """Stops at the delimiter or at the end of the row."""
    while at[0] == b" ":
        at += 1
    cdef Cursor first = at, last
    cdef bint has_quotes = False
    if at[0] == b'"':
        first = at + 1
        last = skip_quoted(first, scan.end, &has_quotes)
        if last == NULL or not (last + 1 == scan.end or last[1] == self.delimiter):
            return NULL
        at = last + 1
    else:
        at = last = skip_unquoted(at, scan.end, self.delimiter)
        if at == NULL:
            return NULL
    while first < last and is_space(first[0]):
        first += 1
    while first < last and is_space(last[-1]):
        last -= 1
    if first == last or column.kind == SKIPPED_CELL:
        verdict_out[0] = IS_MISSING
        return at
    if last[-1] == b";" and column == self.columns + self.n_columns - 1:
        return NULL  # some programs end each row with one
    out.type, out.content.text = STRING, Text(first - scan.start, last - first)
    verdict_out[0] = HAS_VALUE
    if may_be_number(column.kind):
        verdict_out[0] = type_cell(first, last, self.decimal_comma, out)
        if column.kind == NUMERIC_CELL and out.type == STRING and verdict_out[0] == HAS_VALUE:
            return NULL  # such as $1,200
    elif column.kind == ID_CELL:
        read_whole_id(first, last, out)
    if has_quotes and out.type == STRING:
        undouble_quotes(scan, first, last, out)
    return at


cdef inline Cursor skip_unquoted(Cursor at, Cursor end, unsigned char delimiter) noexcept nogil:
    while at[0] != delimiter and at < end:
        if at[0] > LAST_ASCII:
            at = skip_utf8(at)
            if at == NULL:
                return NULL
        elif at[0] == b'"' or (at[0] < b" " and at[0] != b"\t"):
            return NULL
        else:
            at += 1
    return at


cdef Cursor skip_quoted(Cursor at, Cursor end, bint* has_quotes_out) noexcept nogil:
    """Starts after the opening quote, and stops at the closing one."""
    while at < end:
        if at[0] > LAST_ASCII:
            at = skip_utf8(at)
            if at == NULL:
                return NULL
        elif at[0] != b'"':
            at += 1
        elif at[1] != b'"':
            return at
        else:
            at, has_quotes_out[0] = at + 2, True
    return NULL


cdef void undouble_quotes(Scan* scan, Cursor at, Cursor last, ScannedValue* out) noexcept nogil:
    cdef int32_t start = scan.n_unescaped
    while at < last:
        scan.unescaped[scan.n_unescaped] = at[0]
        scan.n_unescaped += 1
        at += 2 if at[0] == b'"' else 1
    out.type, out.content.text = ESCAPED_STRING, Text(start, scan.n_unescaped - start)


cdef Verdict type_cell(Cursor first, Cursor last, bint decimal_comma,
                       ScannedValue* out) noexcept nogil:
    """Makes `out` a number or a boolean, if the cell is one. Otherwise `out` stays its text."""
    cdef Py_ssize_t size = last - first
    cdef Cursor after_sign = first + (first[0] in b"+-")
    if not (is_digit(last[-1]) or last[-1] == b"."):
        if is_word(first, size, b"true") or is_word(first, size, b"false"):
            out.type, out.content.whole = BOOLEAN, small_letter(first[0]) == b"t"
        elif is_word(first, size, b"nan"):
            out.type, out.content.number = FLOAT, NAN
        size = last - after_sign
        if is_word(after_sign, size, b"inf") or is_word(after_sign, size, b"infinity"):
            return IS_DOUBTFUL
        return HAS_VALUE
    # What is left could be a number in some notation only if it also starts as one does.
    if not (is_digit(after_sign[0]) or after_sign[0] == b"." or starts_with_minus_sign(first)):
        return HAS_VALUE
    cdef unsigned char[LONGEST_NUMBER + 1] copy
    cdef unsigned char* comma
    if decimal_comma and memchr(first, b".", size) != NULL and memchr(first, b":", size) == NULL:
        return IS_DOUBTFUL
    if decimal_comma and size <= LONGEST_NUMBER and is_digit(after_sign[0]) and is_digit(last[-1]):
        memcpy(copy, first, size)
        copy[size] = 0
        comma = <unsigned char*>memchr(copy, b",", size)
        if comma != NULL and is_digit(comma[1]):
            comma[0] = b"."
            if read_decimal(copy, copy + size, out) == copy + size:
                return HAS_VALUE
            return IS_DOUBTFUL
    cdef ScannedValue number
    cdef Cursor at = read_decimal(first, last, &number)
    if at == NULL:
        return IS_DOUBTFUL
    if at == last:
        out[0] = number
        return HAS_VALUE
    while first < last:  # thousands marks and typeset signs are left to the judge
        if first[0] == b"," or first[0] > LAST_ASCII:
            return IS_DOUBTFUL
        first += 1
    return HAS_VALUE


cdef inline bint starts_with_minus_sign(Cursor at) noexcept nogil:
    """U+2212."""
    return at[0] == 0xE2 and at[1] == 0x88 and at[2] == 0x92


cdef inline bint is_word(Cursor text, Py_ssize_t size, const char* word) noexcept nogil:
    """Whether the text is this word of small letters, in any case."""
    cdef Py_ssize_t i = 0
    while i < size and word[i] and small_letter(text[i]) == word[i]:
        i += 1
    return i == size and not word[i]


cdef inline void read_whole_id(Cursor first, Cursor last, ScannedValue* out) noexcept nogil:
    """Spares the usual id, a plain whole number, the way through `id_value`."""
    cdef uint64_t digits = 0
    if first[0] != b"0" and last - first <= INTEGER_DIGITS and read_digits(first, &digits) == last:
        out.type, out.content.whole = INTEGER, digits


cdef inline bint has_a_cell(Cursor at, unsigned char delimiter) noexcept:
    """Of a line, which ends in a line feed."""
    while at[0] in b' \t"' or at[0] == delimiter:
        at += 1
    return at[0] != b"\n"


cdef bint closes_its_quotes(Cursor start, Cursor end, unsigned char delimiter) noexcept:
    """Whether the line surely does, and so is a row by itself."""
    cdef bint is_open = False
    cdef Cursor at = <Cursor>memchr(start, b'"', end - start)
    while at != NULL:
        if at > start and at[-1] == b"\\":
            return False  # the quote may be escaped
        if at > start and not is_open and at[-1] != delimiter and at[-1] != b'"':
            return False  # the quote is in the middle of a cell, and so is text
        is_open = not is_open
        at = <Cursor>memchr(at + 1, b'"', end - at - 1)
    return not is_open


def are_rows(Lines lines not None, str delimiter not None):
    """Whether each line is surely a row by itself."""
    cdef Cursor text = <Cursor>lines.data
    cdef bint may_have_quotes = lines.may_contain(b'"')
    cdef unsigned char separator = ord(delimiter)
    cdef Cursor line, end
    cdef Py_ssize_t i
    for i in range(1, lines.count):
        line, end = text + lines.starts[i], text + lines.starts[i + 1]
        if not has_a_cell(line, separator):
            return False
        if may_have_quotes and not closes_its_quotes(line, end, separator):
            return False
    cdef bytes first = lines[0]
    line = first
    return has_a_cell(line, separator) and closes_its_quotes(line, line + len(first), separator)
