ctypedef int (*TokenHandler)(void* context, const char* token, Py_ssize_t size) except -1

cdef int split_tokens(str text, TokenHandler handle, void* context) except -1
cdef int split_ascii(const char* text, Py_ssize_t size, char* lowered, TokenHandler handle,
                     void* context) except -1


cdef inline bint is_ascii(const char* text, Py_ssize_t size) noexcept nogil:
    cdef char bits = 0
    cdef Py_ssize_t i
    for i in range(size):
        bits |= text[i]
    return not bits & 0x80


cdef inline bint is_space(char byte) noexcept nogil:
    """Whether `str.strip` takes this ASCII character off."""
    return 9 <= byte <= 13 or 28 <= byte <= 32
