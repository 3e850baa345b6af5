# Spares the members from scoring one event twice, for its prediction and then for its lesson.

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from stream_perceptron._core.features.vector cimport Embedding, Entry
from stream_perceptron._core.features.vocabulary cimport hash_name
from stream_perceptron._core.table cimport Table


@cython.final
cdef class LastScored:
    """A copy of the event that the members hold scores for."""

    cdef bint has_event
    cdef Table entries
    cdef Py_ssize_t size
    cdef uint64_t others  # a hash of what entries do not show: unseen names, and embeddings

    def __cinit__(self):
        self.entries = Table(sizeof(Entry))

    cdef inline void forget(self) noexcept:
        self.has_event = False

    cdef inline bint replace(self, Vectorizer features) except -1:
        """Copies the event that `features` holds. Returns False if it is the same one."""
        cdef const Entry* entries = features.vector.entries
        cdef const Embedding* embedding
        cdef Py_ssize_t i, size = features.vector.linear
        cdef uint64_t others = 0
        if features.has_unseen:
            for i in range(size):
                if entries[i].row >= features.rows:
                    others = features.hash_row(entries[i].row, others)
        for i in range(features.n_embeddings):
            embedding = features.embedding(i)
            others = hash_name(<char*>embedding.values, embedding.size * sizeof(float), others + 1)
        if self.has_event and size == self.size and others == self.others:
            if memcmp(self.entries.data, entries, size * sizeof(Entry)) == 0:
                return False
        self.entries.reserve(size)
        memcpy(self.entries.data, entries, size * sizeof(Entry))
        self.has_event, self.size, self.others = True, size, others
        return True
