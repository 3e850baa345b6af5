# The four rules, each under its formula. Every path that learns goes through these.
#
# y = ±1 is the label, x̂ the event with a 1 for the bias, z = w·x̂ the score and yz the margin.
# s is the event's weight. With more than two classes, yz is the true class's score less its best
# rival's, and sums over x̂ run over both.

cdef enum Rule:
    ROSENBLATT, REFLECTION, PASSIVE_AGGRESSIVE, AROW


cdef enum:
    NO_COLUMN = -1


cdef inline int best(const double* scores, int columns, int excluded) noexcept nogil:
    """The class with the highest score. A tie is +1 among two classes, else the first."""
    if columns == 1:
        return scores[0] >= 0
    cdef int column, winner = 1 if excluded == 0 else 0
    cdef double top = scores[winner]
    for column in range(winner + 1, columns):
        if scores[column] > top and column != excluded:
            winner, top = column, scores[column]
    return winner


cdef inline bint wants_margin(Rule rule) noexcept nogil:
    return rule == PASSIVE_AGGRESSIVE or rule == AROW


# Rosenblatt and Reflection update when ŷ ≠ y; PA and AROW when yz < 1.
cdef inline bint is_due(Rule rule, bint mistaken, double yz) noexcept nogil:
    return yz < 1 if wants_margin(rule) else mistaken


# Rosenblatt 1958:  w += τ y x̂,  τ = 2ηs,  which is η (y − ŷ) x̂ on a mistake
cdef inline double rosenblatt_step(double eta, double s) noexcept nogil:
    return 2 * eta * s


# Motzkin and Schoenberg 1954:  w += τ y x̂,  τ = −λ yz / (x̂·x̂)
cdef inline double reflection_step(double lambda_, double s, double yz, double xx,
                                   double terms) noexcept nogil:
    # On the plane, or within rounding of it, a reflection would move nothing for ever. So there
    # is a least step, relative to `terms`, which is Σ|wᵢx̂ᵢ|.
    cdef double least = 1e-9 * (terms if terms or yz else 1)
    return max(-yz * lambda_ * min(s, 1.0), least) / xx


# Crammer et al. 2006, PA-I:  w += τ y x̂,  τ = min(Cs, (1 − yz) / (x̂·x̂))
cdef inline double passive_aggressive_step(double C, double s, double yz, double xx) noexcept nogil:
    return min(C * s, (1 - yz) / xx)


# Crammer, Kulesza and Dredze 2009, AROW:  β = 1 / (x̂ᵀΣx̂ + r/s)
cdef inline double arow_beta(double r, double s, double x_sigma_x) noexcept nogil:
    return 1 / (x_sigma_x + r / s)


# w += α y Σx̂,  α = (1 − yz) β
cdef inline double arow_alpha(double beta, double yz) noexcept nogil:
    return (1 - yz) * beta


# Σᵢ −= β (Σᵢx̂ᵢ)²
cdef inline double arow_variance(double beta, double sigma, double sigma_x) noexcept nogil:
    # Rounding on a huge value must not freeze the feature, or turn it round.
    return max(sigma - beta * sigma_x * sigma_x, sigma * 1e-16)
