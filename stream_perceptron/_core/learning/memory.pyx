"""The budget for a model's tables."""

cimport cython

import logging

from stream_perceptron._text import option

log = logging.getLogger("stream_perceptron")


@cython.final
cdef class Memory:
    """Counts rows and blocks, and never asks the system, so that replays agree on any machine."""

    def __cinit__(self, int64_t limit):
        self.limit = limit

    cdef int count_short_event(self) except -1:
        """Counts the event just learned, some of which found no room. Warns once."""
        self.is_short = False
        self.short_events += 1
        if not self.has_warned:
            self.has_warned = True
            log.warning(
                "the model has reached its memory limit of %s bytes: the weights that it has go "
                "on learning, but it adds no more. Raise %s, or leave out ids with %s",
                f"{self.limit:,}", option("max_memory"), option("ignore"),
            )
        return 0
