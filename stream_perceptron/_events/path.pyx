"""A name with dots, which leads into nested objects."""

cimport cython
from cpython.dict cimport PyDict_DelItem, PyDict_GetItem
from cpython.ref cimport PyObject

cdef object ABSENT = object()


@cython.final
cdef class Path:
    """At each level, a key that spells out the whole rest of the name wins."""

    def __cinit__(self, str name not None):
        self.name, self.steps = name, []
        if "." in name:
            head, _, tail = name.partition(".")
            rest = Path(tail)
            self.steps = [(head, rest)] + [(f"{head}.{key}", after) for key, after in rest.steps]

    cpdef object find(self, dict document, object default):
        cdef PyObject* found = PyDict_GetItem(document, self.name)
        if found != NULL:
            return <object>found
        for key, rest in self.steps:
            inner = document.get(key)
            if type(inner) is dict:
                value = (<Path>rest).find(inner, ABSENT)
                if value is not ABSENT:
                    return value
            elif inner is None and key in document:
                return None  # a null on the way
        return default

    cpdef object take(self, dict document, object default):
        """Removes the value, and any object that held nothing else."""
        cdef PyObject* found = PyDict_GetItem(document, self.name)
        if found != NULL:
            value = <object>found
            PyDict_DelItem(document, self.name)
            return value
        for key, rest in self.steps:
            inner = document.get(key)
            if type(inner) is dict:
                value = (<Path>rest).take(inner, ABSENT)
                if value is not ABSENT:
                    if not inner:
                        del document[key]
                    return value
        return default
