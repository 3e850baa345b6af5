"""The tables of a join in memory. A store on disk extends them."""

from collections import OrderedDict

from stream_perceptron._state.waiting import TABLES

__all__ = ["MemoryTables", "Table"]

cdef Py_ssize_t BYTES_A_PROBABILITY = 50


cdef inline Py_ssize_t size_of(entry) except -1:
    """Roughly, in bytes."""
    cdef Py_ssize_t features = len(entry.event)
    if not features:
        return 0
    return features + len(entry.served or b"") + BYTES_A_PROBABILITY * len(entry.probabilities)


cdef class Table:
    """Entries by key, in the order in which they were appended."""

    def __cinit__(self):
        self.entries = OrderedDict()

    def __len__(self):
        return len(self.entries)

    cpdef get(self, str key):
        return (<dict>self.entries).get(key)  # spares the look-up of the method

    cpdef append(self, str key, entry):
        """The key is not in the table yet."""
        self.entries[key] = entry
        self.nbytes += size_of(entry)

    cpdef replace(self, str key, entry):
        """Keeps the key's place. Call it after any change to an entry."""
        self.nbytes += size_of(entry) - size_of(self.entries[key])
        self.entries[key], self.first = entry, None

    cpdef pop(self, str key):
        entry = self.entries.pop(key)
        self.nbytes -= size_of(entry)
        if self.first is not None and self.first[1] is entry:
            self.first = None
        return entry

    cpdef tuple oldest(self):
        """(key, entry), or None."""
        if self.first is None and self.entries:
            key = next(iter(self.entries))
            self.first = key, self.entries[key]
        return self.first

    def newest(self):
        """An iterator over (key, entry), newest first."""
        return reversed(self.entries.items())

    def items(self):
        """A list of (key, entry), oldest first."""
        return list(self.entries.items())

    def clear(self):
        self.entries, self.first, self.nbytes = OrderedDict(), None, 0


class MemoryTables:
    """All entries are in the checkpoint itself, as a group needs them."""

    def __init__(self):
        self._tables = {name: Table() for name in TABLES}

    def table(self, name):
        return self._tables[name]

    def dump(self):
        return {name: table.items() for name, table in self._tables.items()}, None

    def restore(self, entries, mark):
        if mark is not None:
            raise ValueError("some of the waiting events are in a store on disk")
        for name, table in self._tables.items():
            table.clear()
            for key, entry in entries.get(name, ()):
                table.append(key, entry)
