# Probabilities from scores, and the log loss's gradient. One column stands for two classes.

from libc.math cimport exp, fabs


cdef enum:
    MOST_ERRORS = 8
    RIVAL_FACTOR = 4  # a rival must be so many times likelier than `least`, since each costs a pass


cdef struct Errors:
    # The columns that an event should move: the label's, and those of its strongest rivals.
    int size
    int[MOST_ERRORS] columns
    double[MOST_ERRORS] gradients  # 1 − p for the label, and −p for the others
    double[MOST_ERRORS] curvatures


cdef inline double clip(double value, double low, double high) noexcept nogil:
    """NaN becomes `low`."""
    return high if value > high else value if value > low else low


cdef inline void softmax(const double* scores, int columns, double* p) noexcept nogil:
    """Writes a probability for each class."""
    cdef int column
    cdef double top = scores[0], total = 0
    if columns == 1:
        p[1] = 1 / (1 + exp(-clip(top, -30, 30)))
        p[0] = 1 - p[1]
        return
    for column in range(1, columns):
        top = max(top, scores[column])
    for column in range(columns):
        p[column] = exp(scores[column] - top) if scores[column] - top > -20 else 2e-9
        total += p[column]
    total = 1 / total
    for column in range(columns):
        p[column] *= total


cdef inline void find_errors(const double* scores, int columns, int label, double least,
                             double caution, double* p, Errors* errors) noexcept nogil:
    """Lists the gradients of at least `least`. `p` needs room for a probability for each class.

    A curvature is p (1 − p), moved towards the squared gradient by `caution`: that shortens the
    step after a great surprise, which is often a wrong label.
    """
    cdef int k, column, at
    cdef double g
    softmax(scores, columns, p)
    errors.size = 0
    if 1 - p[label] < least:
        return
    errors.size = 1
    if columns == 1:
        errors.columns[0], errors.gradients[0] = 0, label - p[1]
    else:
        errors.columns[0], errors.gradients[0] = label, 1 - p[label]
        for column in range(columns):
            if p[column] < RIVAL_FACTOR * least or column == label:
                continue
            at = errors.size
            if at < MOST_ERRORS:
                errors.size += 1
            else:
                at = 1
                for k in range(2, MOST_ERRORS):
                    if errors.gradients[k] > errors.gradients[at]:
                        at = k
                if p[column] <= -errors.gradients[at]:
                    continue
            errors.columns[at], errors.gradients[at] = column, -p[column]
    for k in range(errors.size):
        g = fabs(errors.gradients[k])
        errors.curvatures[k] = (1 - caution) * g * (1 - g) + caution * g * g
