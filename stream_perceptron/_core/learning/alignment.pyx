"""What merging needs of the core: rows matched by name, and the scaler's own arithmetic."""

from libc.stdint cimport int32_t

from stream_perceptron._core.features.features cimport INTERNAL, Features
from stream_perceptron._core.features.scaler cimport BAND_WIDTH, BANDS, Statistics, refresh
from stream_perceptron._core.features.vocabulary cimport Vocabulary

import numpy as np

cdef Statistics[1] sample
STATISTICS = np.asarray(<Statistics[:1]>sample).dtype
BAND_MIDDLES = (np.arange(BANDS) - (BANDS - 1) / 2.0) * BAND_WIDTH


cdef inline bint is_internal(const char* name, Py_ssize_t size) noexcept:
    return size and <unsigned char>name[0] == INTERNAL


def unite(list saved_names not None, Py_ssize_t limit):
    """The names of one model that has met all of these, and the row that each old row has in it.

    Names past the limit go to their hashed slots. Also says how many did.
    """
    cdef Features united = Features(limit)
    cdef Vocabulary own
    cdef int32_t[::1] rows
    cdef Py_ssize_t row, size, folded = 0
    cdef const char* name
    targets = []
    for saved in saved_names:
        own = Vocabulary()
        # No index is built: the names are only read in order.
        own.text.restore(saved["text"])
        own.size = own.ends.restore(saved["ends"])
        targets.append(np.empty(own.size, np.int32))
        rows = targets[-1]
        for row in range(own.size):
            name = own.name(row, &size)
            if is_internal(name, size):
                rows[row] = united.vocabulary.add(name, size)
            else:
                rows[row] = united.row(name, size)
                name = united.vocabulary.name(rows[row], &size)
                folded += is_internal(name, size)
    return united.vocabulary.dump(), targets, folded


def look_up(dict saved not None, dict saved_wanted not None, Py_ssize_t limit):
    """For each wanted name, the row (its own or a hashed one) that a model uses for it, or -1."""
    cdef Features features = Features(limit)
    cdef Vocabulary wanted = Vocabulary()
    cdef Py_ssize_t row, size
    cdef const char* name
    features.restore(saved)
    wanted.restore(saved_wanted)
    found = np.full(wanted.size, -1, np.int32)
    cdef int32_t[::1] rows = found
    for row in range(wanted.size):
        name = wanted.name(row, &size)
        if not is_internal(name, size):
            features.begin()
            rows[row] = features.row(name, size)
    found[found >= features.kept] = -1
    return found


def refresh_scales(Statistics[::1] statistics not None):
    """Sets each center and factor from the statistics beside it."""
    cdef Py_ssize_t i
    for i in range(statistics.shape[0]):
        refresh(&statistics[i])
