"""The account of a mistake budget."""

cimport cython
from libc.stdint cimport int64_t

from collections import deque


@cython.final
cdef class BudgetAccount:
    """Allows `limit` mistakes in all, or within the last `per` events learned. 0 turns either off.

    Only learned events move it on, so a frozen model's budget stays spent.
    """

    cdef int64_t limit, per
    cdef int64_t learned  # events, in all
    cdef readonly int64_t charged  # mistakes, in all
    cdef object recent_charges  # with `per`, the value of `learned` at each recent mistake
    cdef public bint spent

    def __cinit__(self):
        self.recent_charges = deque()

    def set(self, max_mistakes, per):
        self.limit, self.per = max_mistakes or 0, per or 0
        self.spent = self.left() == 0

    def left(self):
        """None without a limit."""
        if not self.limit:
            return None
        if not self.per:
            return max(self.limit - self.charged, 0)
        self.drop_old_charges()
        return max(self.limit - len(self.recent_charges), 0)

    cdef int charge(self) except -1:
        self.charged += 1
        if self.per:
            self.recent_charges.append(self.learned)
        self.spent = self.limit and self.left() == 0
        return 0

    cdef int refund(self, int64_t charged_at) except -1:
        """For a mistake that was none after all. `charged_at` is what `learned` was then."""
        self.charged = max(self.charged - 1, 0)  # in a group, another worker may have been charged
        if charged_at in self.recent_charges:
            self.recent_charges.remove(charged_at)
        return 0

    cdef int drop_old_charges(self) except -1:
        charges = self.recent_charges
        while self.per and charges and charges[0] <= self.learned - self.per:
            charges.popleft()
        return 0

    cdef dict dump(self):
        self.drop_old_charges()
        return {"clock": self.learned, "charges": list(self.recent_charges)}

    cdef int restore(self, dict saved) except -1:
        """Takes a whole saved tally."""
        self.learned, self.charged = saved["clock"], saved["counts"]["charged"]
        self.recent_charges = deque(map(int, saved["charges"]))
        return 0
