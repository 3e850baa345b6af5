ctypedef int (*TokenHandler)(void* context, const char* token, Py_ssize_t size) except -1

cdef int split_tokens(str text, TokenHandler handle, void* context) except -1
