# Strings that are no categories: the marks of a missing value, and times.

cdef enum:
    MARK_ROOM = 32  # bytes; every mark is shorter
    LOWER_CASE_BIT = 32
    NOT_DIGITS = 10000  # too large for any part of a date
    SHORTEST_TIME = 8  # bytes, as in 07:05:00
    LONGEST_ISO_TIME = 40
    LONGEST_TIME = 64


cdef enum Mark:
    NO_MARK
    SURE_MARK
    WORD_MARK  # a mark that is also a word, and so means "missing" only among numbers


cdef Vocabulary MARKS = Vocabulary()  # the sure marks come first
cdef Py_ssize_t N_SURE_MARKS = len(values.SURE_MARKS)
cdef uint32_t MARK_SIZES = list_marks()  # a bit for each size that a mark has


cdef uint32_t list_marks() except 0:
    cdef uint32_t sizes = 0
    for mark in map(str.encode, [*values.SURE_MARKS, *values.ALSO_WORDS]):
        MARKS.add(mark, len(mark))
        sizes |= 1 << len(mark)
    return sizes


cdef inline Mark mark_of(const char* text, Py_ssize_t size) noexcept:
    cdef char[MARK_ROOM] lower
    cdef Py_ssize_t at
    if size >= MARK_ROOM or not MARK_SIZES >> size & 1:
        return NO_MARK
    for at in range(size):
        lower[at] = text[at] | LOWER_CASE_BIT if b"A" <= text[at] <= b"Z" else text[at]
    cdef int32_t row = MARKS.find(lower, size)
    return NO_MARK if row < 0 else SURE_MARK if row < N_SURE_MARKS else WORD_MARK


cdef inline bint is_ascii(const char* text, Py_ssize_t size) noexcept nogil:
    cdef char bits = 0
    cdef Py_ssize_t at
    for at in range(size):
        bits |= text[at]
    return not bits & 0x80


def is_read_as_time(str text not None, bint is_legacy):
    """Whether an `AutoPerceptron` takes the text for a time without being told."""
    cdef TimeParts parts
    utf8 = text.encode(errors="replace")
    return find_time(utf8, len(utf8), is_legacy, &parts)


cdef bint find_time(const char* text, Py_ssize_t size, bint is_legacy, TimeParts* out) except -1:
    """Whether the text is unmistakably a time, whose parts are then written to `out`."""
    if read_iso(text, size, out):
        return True
    if is_legacy or not SHORTEST_TIME <= size <= LONGEST_TIME or not has_year(text, size):
        return False
    found = times.unmistakable_time(text[:size].decode())
    if found is not None:
        out.hour, out.weekday = times.hour_and_weekday(found)
    return found is not None


cdef bint has_year(const char* text, Py_ssize_t size) noexcept nogil:
    """Whether four digits stand alone and start with 19 or 20. It spares most strings the regex."""
    cdef Py_ssize_t at, digits = 0
    for at in range(size + 1):
        if at < size and b"0" <= text[at] <= b"9":
            digits += 1
        elif digits == 4 and two_digits(text + at - 4, text + size) in (19, 20):
            return True
        else:
            digits = 0
    return False


cdef inline int two_digits(const char* text, const char* end) noexcept nogil:
    """The digits' value, or NOT_DIGITS."""
    if end - text < 2 or not (b"0" <= text[0] <= b"9" and b"0" <= text[1] <= b"9"):
        return NOT_DIGITS
    return 10 * (text[0] - ord("0")) + text[1] - ord("0")


cdef int weekday_of(const char* text, const char* end) noexcept nogil:
    """The weekday of the YYYY-MM-DD that the text starts with, or -1."""
    if end - text < 10 or text[4] != b"-" or text[7] != b"-":
        return -1
    cdef int year = 100 * two_digits(text, end) + two_digits(text + 2, end)
    cdef int month = two_digits(text + 5, end), day = two_digits(text + 8, end)
    if not (1 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= 31):
        return -1
    if month < 3:  # Zeller's congruence counts these as the end of the year before
        year, month = year - 1, month + 12
    return (day + 13 * (month + 1) // 5 + year + year // 4 - year // 100 + year // 400 + 5) % 7


cdef int hour_of(const char* text, const char* end) noexcept nogil:
    """The hour of HH:MM, which may go on with seconds, their fraction and a zone; or -1."""
    cdef int hour = two_digits(text, end)
    if hour > 23 or end - text < 5 or text[2] != b":" or two_digits(text + 3, end) > 59:
        return -1
    text += 5
    while text < end and text[0] in b"0123456789:.,+-Zz":
        text += 1
    return hour if text == end else -1


cdef bint read_iso(const char* text, Py_ssize_t size, TimeParts* out) noexcept nogil:
    """Whether the text is an ISO 8601 date, time with seconds, or both. The zone is ignored."""
    cdef const char* end = text + size
    if not SHORTEST_TIME <= size <= LONGEST_ISO_TIME or not b"0" <= text[0] <= b"9":
        return False
    out.weekday, out.hour = weekday_of(text, end), -1
    if out.weekday < 0:
        if text[5] == b":" and two_digits(text + 6, end) <= 60 and (size == 8 or text[8] != b":"):
            out.hour = hour_of(text, end)
    elif size == 10:
        return True
    elif text[10] in b"Tt ":
        out.hour = hour_of(text + 11, end)
    return out.hour >= 0
