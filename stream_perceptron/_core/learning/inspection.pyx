"""An ensemble's linear weights, as people and the monitor read them."""

from libc.math cimport fabs, sqrt

from stream_perceptron._core.features.vector cimport BIAS_ROW

from .ensemble cimport Ensemble

import heapq


def biases(Ensemble ensemble not None):
    return [ensemble.weight(BIAS_ROW, column) for column in range(ensemble.columns)]


def columns(Ensemble ensemble not None):
    """The weights by name, and the bias, for each column."""
    cdef Py_ssize_t row
    cdef bint with_bands = ensemble.uses_bands()
    keys = {
        row: ensemble.features.key(row) for row in range(BIAS_ROW + 1, ensemble.features.rows)
        if not ensemble.features.is_vacant(row)
        and (with_bands or not ensemble.features.is_band(row))
    }
    return [
        ({key: ensemble.weight(row, column) for row, key in keys.items()}, bias)
        for column, bias in enumerate(biases(ensemble))
    ]


def norm(Ensemble ensemble not None):
    """‖w‖, bias included."""
    cdef Py_ssize_t row
    cdef int column
    cdef double weight, largest = 0, total = 0
    for row in range(ensemble.features.rows):
        for column in range(ensemble.columns):
            weight = fabs(ensemble.weight(row, column))
            # Summed relative to the largest, since the squares of huge weights overflow.
            if weight > largest:
                total, largest = 1 + total * (largest / weight) ** 2, weight
            elif weight:
                total += (weight / largest) ** 2
    return largest * sqrt(total)


def strongest(Ensemble ensemble not None, Py_ssize_t top):
    """For each column, the `top` weights of the greatest size by name, and the greatest first."""
    cdef Py_ssize_t row
    cdef int column
    cdef double weight, least
    cdef bint with_bands = ensemble.uses_bands()
    found = []
    for column in range(ensemble.columns):
        heap, least = [], 0
        for row in range(BIAS_ROW + 1, ensemble.features.rows if top > 0 else 0):
            weight = ensemble.weight(row, column)
            if fabs(weight) > least and (with_bands or not ensemble.features.is_band(row)):
                heapq.heappush(heap, (fabs(weight), -row, weight))
                if len(heap) > top:
                    least = heapq.heappop(heap)[0]
        heap.sort(reverse=True)
        found.append({ensemble.features.key(-item[1]): item[2] for item in heap})
    return found
