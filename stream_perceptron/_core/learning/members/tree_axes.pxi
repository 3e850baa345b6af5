# What a node may test, and the bins that it is cut into while a tree grows.

from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t
from libc.string cimport memmove, memset

cdef enum:
    BINS = 24  # a multiple of 4, for `find_bins`
    EDGE_DRAWS = 256  # events whose values may become edges; each axis looks at half of them


cdef struct Axis:  # field + slope × other, which a node may test
    int field, other
    float slope
    bint is_category
    int n_edges
    float[BINS] edges  # between the bins, ascending; the rest are NaN


cdef void choose_edges(Axis* axis, const float* values, const int* events) noexcept:
    """Gives the axis the first different values among EDGE_DRAWS / 2 of these events."""
    cdef int i, k, rank
    cdef float value
    axis.n_edges = 0
    for k in range(BINS):
        axis.edges[k] = NAN
    for i in range(EDGE_DRAWS // 2):
        value = values[events[i]]
        if isnan(value):
            if axis.is_category:
                continue
            value = -INFINITY  # an edge that every number reaches, and no missing value does
        rank = 0
        for k in range(BINS):
            rank += axis.edges[k] < value
        if axis.edges[rank] != value:
            memmove(axis.edges + rank + 1, axis.edges + rank, (axis.n_edges - rank) * sizeof(float))
            axis.edges[rank] = value
            axis.n_edges += 1
            if axis.n_edges == BINS - 1:
                return


cdef void find_bins(const Axis* axis, const float* values, int size, int32_t* bins_out) noexcept:
    """A number's bin counts the edges that it reaches. A category's is 0 unless it is an edge.

    Each pass takes four edges to all the values, which compiles to SIMD.
    """
    cdef int i, first
    cdef float a, b, c, d
    memset(bins_out, 0, size * sizeof(int32_t))
    for first in range(0, axis.n_edges, 4):
        a, b = axis.edges[first], axis.edges[first + 1]
        c, d = axis.edges[first + 2], axis.edges[first + 3]
        for i in range(size):
            bins_out[i] += (values[i] >= a) + (values[i] >= b) + (values[i] >= c) + (values[i] >= d)
    if axis.is_category:
        for i in range(size):
            bins_out[i] *= values[i] == axis.edges[max(bins_out[i] - 1, 0)]


cdef inline Node test_at(const Axis* axis, int edge, int step) noexcept:
    cdef float low = axis.edges[edge], high = low if axis.is_category else INFINITY
    return Node(low, high, axis.slope, axis.field, axis.other, step)
