# An ensemble's linear weights, as people and the monitor read them.

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport BIAS_ROW

from .blocks cimport BLOCK, block_at, count
from .tables cimport Cells

import heapq

cdef enum:
    MOST_BLOCKS = 256  # enough for MAX_CLASSES


cdef list biases(Ensemble ensemble):
    return [ensemble.weight(BIAS_ROW, column) for column in range(ensemble.columns)]


cdef dict names_by_row(Ensemble ensemble):
    """The name of each row that has a part in the answer."""
    cdef Py_ssize_t row
    cdef bint with_bands = ensemble.uses_bands()
    return {
        row: ensemble.features.key(row) for row in range(BIAS_ROW + 1, ensemble.features.rows)
        if not ensemble.features.is_vacant(row)
        and (with_bands or not ensemble.features.is_band(row))
    }


cdef list weights_by_column(Ensemble ensemble):
    """The weights by name, and the bias, for each column."""
    keys = names_by_row(ensemble)
    return [
        ({key: ensemble.weight(row, column) for row, key in keys.items()}, bias)
        for column, bias in enumerate(biases(ensemble))
    ]


cdef int learned_columns(Ensemble ensemble, Py_ssize_t row, int* out) noexcept:
    """Lists the columns in which a member has a cell, since most rows meet few of many classes."""
    cdef char[MOST_BLOCKS] is_listed
    cdef int column, first, size = 0
    cdef double* own
    cdef Py_ssize_t place
    for column in range(min(ensemble.columns, <int>BLOCK)):
        out[size], size = column, size + 1
    if ensemble.columns <= BLOCK:
        return size
    memset(is_listed, 0, sizeof(is_listed))
    for table in ensemble.tables:
        own = (<Cells>table).own_row(row)
        for place in range(count(own)):
            first = <int>block_at(own, (<Cells>table).block_size, place)[0]
            if first and not is_listed[first // BLOCK]:
                is_listed[first // BLOCK] = True
                for column in range(first, min(first + BLOCK, ensemble.columns)):
                    out[size], size = column, size + 1
    return size


cdef double weight_norm(Ensemble ensemble) noexcept:
    """‖w‖, bias included."""
    cdef int[MAX_CLASSES] learned
    cdef Py_ssize_t row, k
    cdef double weight, largest = 0, total = 0
    for row in range(ensemble.features.rows):
        for k in range(learned_columns(ensemble, row, learned)):
            weight = fabs(ensemble.weight(row, learned[k]))
            # Summed relative to the largest, since the squares of huge weights overflow.
            if weight > largest:
                total, largest = 1 + total * (largest / weight) ** 2, weight
            elif weight:
                total += (weight / largest) ** 2
    return largest * sqrt(total)


cdef list strongest_weights(Ensemble ensemble, Py_ssize_t top, bint positive_only):
    """For each column, the `top` weights of the greatest size by name, and the greatest first."""
    cdef int[MAX_CLASSES] learned
    cdef double[MAX_CLASSES] least
    cdef Py_ssize_t row, k
    cdef double weight
    cdef bint with_bands = ensemble.uses_bands()
    heaps = [[] for _ in range(ensemble.columns)]
    for k in range(ensemble.columns):
        least[k] = -1
    for row in range(BIAS_ROW + 1, ensemble.features.rows):
        if ensemble.features.is_vacant(row) or (not with_bands and ensemble.features.is_band(row)):
            continue
        for k in range(learned_columns(ensemble, row, learned)):
            weight = ensemble.weight(row, learned[k])
            if fabs(weight) > least[learned[k]] and (weight > 0 or not positive_only):
                heap = heaps[learned[k]]
                heapq.heappush(heap, (fabs(weight), -row, weight))
                if len(heap) > top:
                    least[learned[k]] = heapq.heappop(heap)[0]
    return [
        {ensemble.features.key(-item[1]): item[2] for item in sorted(heap, reverse=True)}
        for heap in heaps
    ]
