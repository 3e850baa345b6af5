# Gives a type to each cell of CSV, and to the labels and numbers of other text formats.

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8

import logging
import re

from stream_perceptron._errors import BadEvent
from stream_perceptron._text import option

log = logging.getLogger("stream_perceptron")


cdef enum ColumnKind:
    ANY_CELL, NUMERIC_CELL, VERBATIM_CELL, LABEL_CELL, ID_CELL, SKIPPED_CELL

cdef list KINDS = ["feature", "numeric", "verbatim", "label", "id", "skipped"]


cdef object WHOLE_LABEL = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})")
cdef object COMMA_DECIMAL = re.compile(
    r"[+-]?([0-9]+|[0-9]{1,3}(\.[0-9]{3})+),[0-9]+([eE][+-]?[0-9]+)?"
)
cdef object DOT_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+")
cdef object WHOLE_ID = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
cdef object COMMA_THOUSANDS = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]+)?"
)
cdef object HAS_DECIMAL_COMMA = re.compile(r"[^,]*,[^,.]*")
cdef dict SWAP_SEPARATORS = str.maketrans(",.", ".,")
cdef object HAS_DOT_THOUSANDS = re.compile(rb"(^|;) *[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+ *(;|$)")
# As spreadsheets write numbers in some locales: a minus sign, and no-break spaces for thousands.
cdef object TYPESET = re.compile("[+\u2212-]?[0-9]+([\u00a0\u202f][0-9]{3})*([.,][0-9]+)?")
cdef dict TO_PLAIN = str.maketrans("\u2212", "-", "\u00a0\u202f")
cdef dict WORDS = {
    "true": True, "false": False, "nan": None,
    **{sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")},
}
cdef Py_ssize_t LONGEST_WORD = max(map(len, WORDS))


cdef inline bint may_be_number(int kind) noexcept nogil:
    return kind == ANY_CELL or kind == NUMERIC_CELL


cdef inline bint is_space(char byte) noexcept nogil:
    return byte == b" " or byte == b"\t" or byte == b"\n" or byte == b"\r"


cdef int parse_number(const char* start, const char* end, double* number_out) except -1:
    """Whether the bytes are a decimal number. The byte at `end` is no part of any number."""
    cdef ScannedValue value
    cdef char* stop = <char*>read_decimal(<Cursor>start, <Cursor>end, &value)
    if stop == NULL:
        value.content.number = PyOS_string_to_double(start, &stop, NULL)
    number_out[0] = value.content.number
    return start < stop == end


def label_value(str text not None):
    """Typed as JSON would have it, so that every format gives the same classes."""
    cdef double number
    if WHOLE_LABEL.fullmatch(text):
        return int(text)
    cdef bytes data = text.encode()
    if not text.isdigit() and parse_number(data, <const char*>data + len(data), &number):
        return number
    return WORDS[text.lower()] if text.lower() in ("true", "false", "nan") else text


def id_value(str text not None):
    """A whole number, also as pandas writes it in a column with a gap; any other id is text."""
    whole = WHOLE_ID.fullmatch(text)
    return int(whole[1]) if whole else text


def number_value(str text not None):
    """None for NaN, and ValueError for what is no number."""
    cdef double number
    cdef bytes data = text.encode()
    if parse_number(data, <const char*>data + len(data), &number):
        return number
    word = WORDS.get(text.lower(), text)
    if isinstance(word, (str, bool)):
        raise ValueError(text)
    return word


def split_quoted(bytes row not None, str delimiter not None, bint strict):
    """The cells without their quotes. If `strict`, None unless each quote closes its cell."""
    cdef const char* data = row
    cdef char separator = ord(delimiter)
    cdef bint is_spaced = separator == b" "
    cdef Py_ssize_t at = 0, start, end = len(row) - row.endswith(b"\n")
    cdef list cells = []
    cdef bytes quoted
    while True:
        while at < end and (data[at] == b" " or (is_spaced and data[at] == b"\t")):
            at += 1
        if is_spaced and at == end:
            return cells
        quoted = None
        if at < end and data[at] == b'"':
            start, at = at + 1, closing_quote(data, at + 1, end)
            if strict and at == end:
                return None
            quoted, at = row[start:at].replace(b'""', b'"'), min(at + 1, end)
        start = at
        while at < end and data[at] != separator and not (is_spaced and data[at] == b"\t"):
            at += 1
        if strict and quoted is not None and at > start:
            return None
        cells.append(row[start:at] if quoted is None else quoted + row[start:at])
        if at == end:
            return cells
        at += 1


cdef Py_ssize_t closing_quote(const char* data, Py_ssize_t at, Py_ssize_t end) noexcept:
    while at < end:
        if data[at] == b'"':
            if at + 1 == end or data[at + 1] != b'"':
                return at
            at += 1
        at += 1
    return end


@cython.final
cdef class Columns:
    """The names and kinds of a CSV file's columns."""

    cdef list names
    cdef bytes kinds, row
    cdef dict blank  # copying a dict is quicker than growing one
    cdef char delimiter
    cdef object labels
    cdef bint decimal_comma, ends_in_semicolon, warned

    def __cinit__(self, list names not None, list kinds not None, str delimiter,
                  bint decimal_comma, bint ends_in_semicolon, labels):
        if len(names) != len(kinds):
            raise ValueError("each column has one kind")
        self.names, self.kinds = names, bytes(map(KINDS.index, kinds))
        self.blank = {name: None for name, kind in zip(names, kinds) if kind != "skipped"}
        self.delimiter, self.decimal_comma = ord(delimiter), decimal_comma
        self.ends_in_semicolon, self.labels = ends_in_semicolon, labels

    def from_cells(self, list cells not None):
        cdef Py_ssize_t column, width = len(self.names)
        cdef dict event = self.blank.copy()
        cdef bytes cell
        # A delimiter may end each row, or only the header.
        if len(cells) == width + 1 and not cells[width].strip():
            cells = cells[:width]
        if len(cells) != width and not (len(cells) == width - 1 and not self.names[width - 1]):
            raise BadEvent(f"the row has {len(cells)} cells, not {width}", "malformed")
        self.row = b";".join(cells) if self.delimiter == b";" else b""
        for column, cell in enumerate(cells):
            self.add(event, column, cell, <const char*>cell + len(cell))
        return event

    cdef int add(self, dict event, Py_ssize_t column, const char* at, const char* end) except -1:
        cdef double number
        cdef int kind = (<const char*>self.kinds)[column]
        while at < end and is_space(at[0]):
            at += 1
        while at < end and is_space(end[-1]):
            end -= 1
        if kind == SKIPPED_CELL:
            return 0
        if at < end and end[-1] == b";" and column == len(self.names) - 1:
            end = self.before_semicolons(kind, at, end)
        name = self.names[column]
        if at == end:
            del event[name]
            return 0
        if may_be_number(kind) and not self.decimal_comma and parse_number(at, end, &number):
            event[name] = number
            return 0
        cdef str text = PyUnicode_DecodeUTF8(<char*>at, end - at, NULL)
        if kind == ANY_CELL:
            event[name] = self.feature_value(name, text, at, end)
        elif kind == NUMERIC_CELL:
            event[name] = self.numeric_value(name, text, at, end)
        elif kind == LABEL_CELL:
            event[name] = self.labels[text]
        elif kind == ID_CELL:
            event[name] = id_value(text)
        else:
            event[name] = text
        return 0

    cdef const char* before_semicolons(self, int kind, const char* at,
                                       const char* end) except NULL:
        """Some programs end each row with one. After text, it may be part of the text."""
        cdef double number
        cdef const char* cut = end
        if self.delimiter == b";":
            return end
        while at < cut and (cut[-1] == b";" or is_space(cut[-1])):
            cut -= 1
        if self.ends_in_semicolon or parse_number(at, cut, &number):
            return cut
        if at == cut:
            return cut if may_be_number(kind) else end
        return cut if kind in (LABEL_CELL, ID_CELL) else end

    cdef object numeric_value(self, name, str text, const char* at, const char* end):
        """The model reads what stays text here, such as $1,200, with commas for thousands."""
        if not self.decimal_comma and self.delimiter != b";" and COMMA_THOUSANDS.fullmatch(text):
            return float(text.replace(",", ""))
        value = self.feature_value(name, text, at, end)
        if type(value) is not str:
            return value
        if self.decimal_comma or (self.delimiter == b";" and HAS_DECIMAL_COMMA.fullmatch(value)):
            return value.translate(SWAP_SEPARATORS)
        return value

    cdef object feature_value(self, name, str text, const char* at, const char* end):
        cdef double number
        if not is_digit(end[-1]) and end[-1] != b".":
            return WORDS.get(text.lower(), text) if end - at <= LONGEST_WORD else text
        cdef bytes plain
        if end - at != len(text) and TYPESET.fullmatch(text):
            text = text.translate(TO_PLAIN)
            plain = text.encode()
            at, end = plain, <const char*>plain + len(plain)
            if not self.decimal_comma and parse_number(at, end, &number):
                return number
        if self.decimal_comma:
            if COMMA_DECIMAL.fullmatch(text) or DOT_THOUSANDS.fullmatch(text):
                return float(text.replace(".", "").replace(",", "."))
            if COMMA_THOUSANDS.fullmatch(text):
                raise BadEvent(
                    f"{name!r} is {text!r:.40}, which has no decimal comma: leave out "
                    f"{option('decimal_comma')}"
                )
            return number if parse_number(at, end, &number) else text
        if "," not in text:
            return text
        if self.delimiter == b";" and COMMA_DECIMAL.fullmatch(text):
            if b"." in self.row and (dotted := HAS_DOT_THOUSANDS.search(self.row)):
                raise BadEvent(
                    f"{dotted[0].strip(b'; ').decode()!r} is ambiguous beside {text!r:.40}: if "
                    f"the dot marks thousands, use {option('decimal_comma', True)}"
                )
            if not self.warned:
                self.warned = True
                log.warning(
                    "reading %r in %r with a decimal comma; %s also takes dots for thousands",
                    text, name, option("decimal_comma", True),
                )
            return float(text.replace(".", "").replace(",", "."))
        if not COMMA_DECIMAL.fullmatch(text):
            return float(text.replace(",", "")) if COMMA_THOUSANDS.fullmatch(text) else text
        if COMMA_THOUSANDS.fullmatch(text):
            raise BadEvent(
                f"{name!r} is {text!r}, which is ambiguous: it is {text.replace(',', '')} with "
                f"{option('numeric', name)}, and {float(text.replace(',', '.'))} with "
                f"{option('decimal_comma', True)}"
            )
        raise BadEvent(
            f"{name!r} is {text!r:.40}, with a decimal comma: use "
            f"{option('decimal_comma', True)} or {option('categorical')}, or save plain numbers"
        )
