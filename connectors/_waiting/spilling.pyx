"""The parts of the store that every event passes through."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t

from stream_perceptron.connectors._labels.tables cimport Table

from itertools import chain, islice

# 16 bits for each of an epoch's 2**18 ids, which gives about one false hit in a thousand.
cdef enum:
    BLOCK_BYTES = 64  # a cache line, which holds all the bits of one id
    BLOCK_BITS = 13
    FILTER_BYTES = BLOCK_BYTES << BLOCK_BITS
    PROBES = 8  # one in each 8 bytes of the block


cdef struct Probes:
    Py_ssize_t[PROBES] byte
    unsigned char[PROBES] bit


cdef Probes probes_of(uint32_t checksum) noexcept:
    cdef uint64_t mixed = (checksum + 1ULL) * 0x9E3779B97F4A7C15ULL
    cdef Py_ssize_t i, block = (mixed >> (64 - BLOCK_BITS)) * BLOCK_BYTES
    cdef Probes probes
    mixed = (mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9ULL
    for i in range(PROBES):
        probes.byte[i] = block + 8 * i + (mixed >> 61)
        probes.bit[i] = 1 << ((mixed >> 58) & 7)
        mixed <<= 6
    return probes


@cython.final
cdef class Filters:
    """A blocked Bloom filter of the ids' checksums for each epoch. Its bits are saved."""

    cdef dict by_epoch

    def __init__(self, saved=()):
        self.by_epoch = {epoch: bytearray(bits) for epoch, bits in saved}
        if any([len(bits) != FILTER_BYTES for bits in self.by_epoch.values()]):
            raise ValueError("a filter has the wrong size")

    def add(self, list checksums, list epochs):
        """Returns the filters that have changed, by epoch."""
        cdef unsigned char* bits
        cdef Probes probes
        changed = {
            epoch: self.by_epoch.get(epoch) or bytearray(FILTER_BYTES) for epoch in set(epochs)
        }
        for checksum, epoch in zip(checksums, epochs):
            bits, probes = <bytearray>changed[epoch], probes_of(checksum)
            for i in range(PROBES):
                bits[probes.byte[i]] |= probes.bit[i]
        self.by_epoch.update(changed)
        return changed

    def epochs_with(self, uint32_t checksum):
        """Those that may hold it."""
        cdef unsigned char* bits
        cdef Probes probes = probes_of(checksum)
        cdef int missing
        found = []
        for epoch, saved in self.by_epoch.items():
            bits, missing = <bytearray>saved, 0
            for i in range(PROBES):  # with no branch, so that the filters' cache misses overlap
                missing |= probes.bit[i] & ~bits[probes.byte[i]]
            if not missing:
                found.append(epoch)
        return found

    def drop_before(self, first):
        self.by_epoch = {epoch: bits for epoch, bits in self.by_epoch.items() if epoch >= first}


@cython.final
cdef class SpillingTable(Table):
    """The newest entries are in memory, and the older ones in `disk`.

    `spill` is called with the table whenever that has more in memory than its limits allow.
    """

    cdef object disk, spill
    cdef Py_ssize_t most_entries, most_bytes
    cdef tuple oldest_on_disk  # cached, or None
    cdef Py_ssize_t on_disk  # the disk's count, which spares the usual call any Python

    def __init__(self, disk, spill, most_entries, most_bytes):
        self.disk, self.spill = disk, spill
        self.most_entries, self.most_bytes = most_entries, most_bytes

    def __len__(self):
        return len(self.entries) + self.on_disk

    cpdef get(self, str key):
        entry = self.entries.get(key)
        return self.disk.get(key) if entry is None and self.on_disk else entry

    cpdef append(self, str key, entry):
        Table.append(self, key, entry)
        if len(self.entries) > self.most_entries or self.nbytes > self.most_bytes:
            self.spill(self)

    cpdef replace(self, str key, entry):
        if not self.on_disk or key in self.entries:
            return Table.replace(self, key, entry)
        self.disk.replace(key, entry)
        self.after_change_on_disk()

    cpdef pop(self, str key):
        if not self.on_disk or key in self.entries:
            return Table.pop(self, key)
        entry = self.disk.pop(key)
        self.after_change_on_disk()
        return entry

    cdef int after_change_on_disk(self) except -1:
        self.on_disk, self.oldest_on_disk = self.disk.count, None
        if self.disk.unwritten_bytes > self.most_bytes:
            self.spill(self)
        return 0

    cpdef tuple oldest(self):
        if not self.on_disk:
            return Table.oldest(self)
        if self.oldest_on_disk is None:
            self.oldest_on_disk = self.disk.oldest()
        return self.oldest_on_disk

    def newest(self):
        return chain(Table.newest(self), self.disk.newest() if self.on_disk else ())

    def clear(self):
        Table.clear(self)
        self.disk.clear()
        self.on_disk, self.oldest_on_disk = 0, None

    def fullness(self):
        """How many times its limit it holds in memory."""
        cdef double entries = len(self.entries), size = max(self.nbytes, self.disk.unwritten_bytes)
        return max(entries / self.most_entries, size / self.most_bytes)

    def write_older_half(self):
        """Raises, and changes nothing, if the disk does not take them."""
        older = list(islice(self.entries.items(), len(self.entries) // 2))
        self.disk.write(older)
        for key, _ in older:
            Table.pop(self, key)
        self.on_disk = self.disk.count

    def restore(self, entries, mark):
        self.clear()
        if mark is not None and mark.count:
            self.disk.restore(mark)
            self.on_disk = mark.count
        for key, entry in entries:
            Table.append(self, key, entry)
