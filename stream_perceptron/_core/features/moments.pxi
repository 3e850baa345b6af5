# The weekday and the hour of an ISO 8601 date or time, as written, whatever its zone.


cdef inline int two_digits(const char* text, const char* end) noexcept nogil:
    """Their value, or a number that is too large for any part of a date."""
    if end - text < 2 or not (b"0" <= text[0] <= b"9" and b"0" <= text[1] <= b"9"):
        return 10000
    return 10 * (text[0] - 48) + text[1] - 48


cdef int weekday_of(const char* text, const char* end) noexcept nogil:
    """Of the YYYY-MM-DD that the text starts with, or -1."""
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
    """Of HH:MM, which may go on with seconds, their fraction and a zone; or -1."""
    cdef int hour = two_digits(text, end)
    if hour > 23 or end - text < 5 or text[2] != b":" or two_digits(text + 3, end) > 59:
        return -1
    text += 5
    while text < end and text[0] in b"0123456789:.,+-Zz":
        text += 1
    return hour if text == end else -1


cdef bint read_moment(const char* text, Py_ssize_t size, Moment* out) noexcept nogil:
    """Whether the text is a date, a time with seconds, or a date and a time."""
    cdef const char* end = text + size
    if not 8 <= size <= 40 or not b"0" <= text[0] <= b"9":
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
