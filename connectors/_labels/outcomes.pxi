"""Counts what becomes of a join's records, and reports those that are lost."""

cimport cython

import logging

log = logging.getLogger("stream_perceptron")


@cython.final
cdef class Outcomes:
    cdef object tally
    cdef set warned  # the messages, before their arguments are filled in
    cdef bint keeps_dead_letters
    cdef list dead_letters

    def __cinit__(self, tally):
        self.tally, self.warned, self.dead_letters = tally, set(), []

    cdef int count(self, str name, Py_ssize_t records=1) except -1:
        cdef dict counts = <dict>self.tally.others  # a Counter's own methods are much slower
        if records:
            counts[name] = counts.get(name, 0) + records
        return 0

    cdef int lose(self, str outcome, id_, str cause, dict content) except -1:
        """`content` has the record's "label" or its "event"."""
        self.count(f"late/{outcome}")
        return self.add_dead_letter(outcome, id_, cause, content)

    cdef int reject(self, id_, label, error) except -1:
        """For a label that turned out to be bad only when its event was learned."""
        self.count(f"rejected/{error.reason}")
        self.warn_once("rejected the label of %.60r: %s", (id_, error))
        return self.add_dead_letter(error.reason, id_, str(error), {"label": label})

    cdef int add_dead_letter(self, str reason, id_, str cause, dict content) except -1:
        if self.keeps_dead_letters:
            self.dead_letters.append({"id": id_, "reason": reason, "cause": cause, **content})
        return 0

    cdef int warn_once(self, str message, tuple arguments=()) except -1:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message, *arguments)
        return 0
