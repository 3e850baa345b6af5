cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from stream_perceptron._core.table cimport Table

from .adviser cimport Adviser
from .ages cimport Ages
from .encoder cimport Encoder
from .features cimport Features
from .held cimport HeldEvent
from .known cimport KnownFields
from .scaler cimport Scaler
from .vector cimport Vector


@cython.final
cdef class Vectorizer:
    cdef Vector* vector
    cdef Py_ssize_t rows  # rows from here on are unseen features, which have no weights yet
    cdef HeldEvent held
    cdef bint lacks_bands
    cdef bint has_unseen  # whether the vector has such a row
    cdef bint is_short  # whether the budget turned away a feature of the event last kept
    cdef int32_t* blank  # after `keep` or `learn`, the rows that need their starting weights
    cdef int32_t* column_rows  # after `bind_columns`, the row of each column
    cdef bint is_verbatim  # whether a row of numbers is its own vector, and `learn` does nothing

    cdef Features features
    cdef Encoder encoder
    cdef Scaler scaler
    cdef list crosses
    cdef Ages ages
    cdef KnownFields known
    cdef Adviser adviser
    cdef Table column_table
    cdef Py_ssize_t width
    cdef Py_ssize_t encoded  # how many entries came straight from the event's values
    cdef int64_t forget_after
    cdef bint has_bias, infers, has_forgotten

    cdef int configure(self, settings) except -1
    cdef void set_inference(self, bint infers) noexcept
    cdef int set_budget(self, Py_ssize_t budget, Py_ssize_t row_bytes) except -1
    cdef Py_ssize_t used_bytes(self) noexcept

    cdef int encode(self, object x) except -1
    cdef void add_bands(self) noexcept
    cdef Py_ssize_t keep(self) except -1
    cdef Py_ssize_t learn(self, double weight) except -1

    cdef bint bind_columns(self, list keys) except -1
    cdef bint encode_row(self, const double* numbers, Py_ssize_t stride) except -1
    cdef list encode_names(self, list keys)

    cdef object key(self, Py_ssize_t row)
    cdef uint64_t hash_row(self, Py_ssize_t row, uint64_t seed) noexcept
    cdef bint is_band(self, Py_ssize_t row) noexcept
    cdef bint is_vacant(self, Py_ssize_t row) noexcept
    cdef dict facts(self)
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef int encode_and_hold(self, object x) except -1
    cdef int encode_unless_held(self, object x) except -1
    cdef inline int read(self, object x) except -1
    cdef int finish(self) except -1
    cdef dict given(self, x)
    cdef int forget_stale(self) except -1
    cdef Py_ssize_t publish(self) noexcept
