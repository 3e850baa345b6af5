"""The time by which events wait: that of the records, which no stray one can move."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from stream_perceptron._state.waiting import SavedPace

cdef double HALF_AN_HOUR = 1800  # the least by which a wrong time zone is out
cdef Py_ssize_t WITNESSES = 3  # the records that it takes to bear out a leap
cdef int64_t ENOUGH_STEPS = 8  # to know the stream's pace
cdef int64_t RECENT_STEPS = 16  # of which the mean step is mostly made
# A gap is a leap from so many mean steps. One that a time zone could explain is doubted sooner.
cdef double STEPS_IN_A_LEAP = 100, STEPS_IN_A_LONG_LEAP = 20


@cython.final
cdef class Clock:
    """Follows the latest record's time. A leap ahead is in doubt until more records bear it out.

    While the stream's pace is not known, a leap is followed at once and undone if it proves wrong.
    Until a record carries a time, `now` is how long the join has run, so downtime does not count.
    """

    cdef double now
    cdef bint is_dated
    cdef double harmless_step  # a step that is never a leap, since it shortens no wait by much
    cdef double latest  # of the records that were followed; `now` also runs while nothing comes
    cdef double mean_step
    cdef int64_t steps
    cdef double before_leap  # `latest` then
    cdef list doubted  # the keys of the records since the leap
    cdef list misdated  # keys whose entries may lie in the future, for the joiner to mend

    def __cinit__(self, double shortest_wait):
        self.harmless_step = min(shortest_wait / 10, HALF_AN_HOUR)
        self.doubted, self.misdated = [], []

    cdef int follow(self, double stamp, key) except -1:
        """Takes the time of the record with that key."""
        if not self.is_dated:
            self.now, self.latest, self.is_dated = stamp, stamp, True
            self.before_leap, self.doubted = -INFINITY, [key]
        elif self.steps < ENOUGH_STEPS or self.has_followed_a_doubt():
            self.follow_on_trial(stamp, key)
        elif self.is_leap(stamp - self.now) and len(self.doubted) + 1 < WITNESSES:
            self.before_leap = self.latest
            self.doubted.append(key)
        elif stamp > self.latest:  # an older record says nothing for a leap, or against it
            self.step_to(stamp)
            self.end_doubt()
        return 0

    cdef int follow_on_trial(self, double stamp, key) except -1:
        if self.is_leap(stamp - self.now):
            if self.doubted and self.before_leap > -INFINITY:  # long steps may be the pace
                self.note_step(self.latest - self.before_leap)
            self.before_leap, self.doubted = self.latest, [key]
            self.now = self.latest = stamp
            return 0
        is_back = self.before_leap <= stamp and self.is_leap(self.latest - stamp)
        if self.doubted and is_back:
            self.now = self.latest = stamp
            return self.end_doubt()
        if self.doubted:
            self.doubted = [*self.doubted, key] if len(self.doubted) + 1 < WITNESSES else []
        if stamp > self.latest:
            self.step_to(stamp)
        return 0

    cdef inline bint has_followed_a_doubt(self) except -1:
        return len(self.doubted) > 0 and self.before_leap < self.latest

    cdef inline bint is_leap(self, double gap) noexcept:
        cdef double steps = STEPS_IN_A_LONG_LEAP if gap >= HALF_AN_HOUR else STEPS_IN_A_LEAP
        return gap > self.harmless_step and gap > steps * self.mean_step

    cdef inline void step_to(self, double stamp) noexcept:
        self.note_step(stamp - self.latest)
        self.latest, self.now = stamp, max(stamp, self.now)

    cdef inline void note_step(self, double step) noexcept:
        self.steps += 1
        self.mean_step += (step - self.mean_step) / min(self.steps, RECENT_STEPS)

    cdef inline int end_doubt(self) except -1:
        if self.doubted:
            self.misdated = [key for key in self.doubted if key is not None]
            self.doubted = []
        return 0

    cdef object dump(self):
        doubted = list(self.doubted)
        return SavedPace(self.latest, self.mean_step, self.steps, self.before_leap, doubted)

    cdef int restore(self, saved) except -1:
        pace = saved.pace or SavedPace(saved.now, 0, 0, saved.now, [])
        self.now, self.is_dated, self.latest = saved.now, saved.dated, pace.latest
        self.mean_step, self.steps = pace.mean_step, pace.steps
        self.before_leap, self.doubted, self.misdated = pace.before_leap, list(pace.doubted), []
        return 0
