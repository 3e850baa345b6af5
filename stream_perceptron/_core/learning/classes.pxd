cdef enum:
    MAX_CLASSES = 1000
    NO_CLASS = -1


cdef class Classes:
    cdef list labels
    cdef dict by_key, by_spelling
    cdef set by_text, warned
    cdef bint declared
    cdef int seen

    cdef object key(self, object label)
    cdef int declare(self, object declared) except -1
    cdef int find(self, object label) except -2
    cdef int add(self, object label) except -1
    cdef int size(self) noexcept
    cdef int restore(self, list labels) except -1


cdef inline bint is_missing(object label) except -1:
    if type(label) is int or type(label) is bool:
        return False
    if isinstance(label, str):
        return not label or label == "?" or label.isspace()
    return label is None or (isinstance(label, float) and label != label)
