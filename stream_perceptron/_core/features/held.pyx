"""The event last predicted, so that learning it next need not encode it again."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.ref cimport Py_DECREF, Py_INCREF

from stream_perceptron._core.table cimport start_reading

cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030C0000
    #define version_of(x) (((PyDictObject*)(x))->ma_version_tag)
    #else
    #define version_of(x) 0
    #endif
    """
    # New for every dict and every change (PEP 509). Python 3.12 gave that up, and there it is 0.
    uint64_t version_of(dict x) noexcept


cdef inline bint is_immutable(PyObject* item) noexcept:
    if type(<object>item) is float or type(<object>item) is str or type(<object>item) is int:
        return True
    return <object>item is None or <object>item is True or <object>item is False


@cython.final
cdef class HeldEvent:
    """Holds the keys and values themselves. None can change, so the same objects mean the same."""

    def __dealloc__(self):
        self.release()

    cdef bint take(self, dict x) noexcept:
        """Returns whether it holds all of the event, which must be flat and of plain types."""
        cdef Py_ssize_t i, cursor = 0, size = len(x)
        cdef Item* items = self.items
        self.release()
        if size > MOST_HELD:
            return False
        for i in range(size):
            PyDict_Next(x, &cursor, &items[i].key, &items[i].value)
            start_reading(items[i].key)
            start_reading(ascii_text(items[i].key))  # often in the next cache line
            start_reading(items[i].value)
        for i in range(size):
            if type(<object>items[i].key) is not str or not is_immutable(items[i].value):
                return False
        for i in range(size):
            Py_INCREF(<object>items[i].key)
            Py_INCREF(<object>items[i].value)
        self.size, self.version = size, version_of(x)
        return True

    cdef void release(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.size):
            Py_DECREF(<object>self.items[i].key)
            Py_DECREF(<object>self.items[i].value)
        self.size = self.version = 0

    cdef bint is_same(self, dict x) noexcept:
        cdef Py_ssize_t i, cursor = 0
        cdef PyObject* key
        cdef PyObject* value
        if self.version and version_of(x) == self.version:
            return True
        if len(x) != self.size:
            return False
        for i in range(self.size):
            PyDict_Next(x, &cursor, &key, &value)
            if key != self.items[i].key or value != self.items[i].value:
                return False
        return True
