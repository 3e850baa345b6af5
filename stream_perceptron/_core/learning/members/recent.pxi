# The member that looks only at the labels before, since labels often come in runs.

cimport cython

from .declared import MEAN, ByClass, Positive, Setting, Share


@cython.final
cdef class Recent(Member):
    """Exponential smoothing of the labels (Brown 1956).

    With sₖ the recent share of class k, a label y gives  sₖ ← (1 − α) sₖ + α [k = y].
    Class k's score is  log(1 + sₖ / ε).  At α = 1 the shares mark the last label.
    """

    kind = "recent"
    settings = {
        "rate": Setting(0.02, Share),  # α
        "floor": Setting(0.01, Positive),  # ε
    }
    state = {"shares": ByClass(MEAN)}

    cdef readonly Doubles shares
    cdef double rate, floor

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.rate, self.floor = spec["rate"], spec["floor"]
        self.shares, self.is_featureless = Doubles(), True
        return 0

    cdef int score(self) except -1:
        return score_votes(self, self.shares.values, self.floor)

    cdef int learn(self, int label, double importance) except -1:
        cdef double* shares = self.shares.values
        cdef double rate = 1 if self.rate == 1 else min(self.rate * importance, 0.5)
        cdef int k
        for k in range(self.shares.size):
            # A tiny share is dropped, which spares its logarithm.
            shares[k] = shares[k] * (1 - rate) if shares[k] > 1e-5 else 0
        shares[label] += rate
        return False

    cdef int correct(self, int old, int label, double importance) except -1:
        """Corrections come as fast as the labels that they replace, so the shares follow them."""
        cdef double moved = min(self.rate * importance, self.shares.values[old])
        if self.rate < 1:  # the last label is seldom the corrected one
            self.shares.values[old] -= moved
            self.shares.values[label] += moved
        return False
