"""The parts of the store that every event passes through."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from stream_perceptron.connectors._labels.tables cimport Table

from itertools import chain, islice

from crc32c import crc32c

cdef enum:
    BYTES_FOR_AN_ID = 2  # which gives about one false hit in a thousand
    BLOCK_BYTES = 64  # a cache line, which holds all the bits of one id
    PROBES = 8  # one in each 8 bytes of the block


cpdef uint32_t checksum_of(str key) except? 0:
    return crc32c(key.encode())


cdef struct Probes:
    Py_ssize_t block
    Py_ssize_t[PROBES] byte  # within the block
    unsigned char[PROBES] bit


@cython.final
cdef class Filters:
    """A blocked Bloom filter of the ids' checksums for each epoch.

    Every new id is looked for in all filters, always in the block of the same number. So those
    blocks lie side by side, where reading them costs about one cache miss.
    """

    cdef list epochs
    cdef bytearray bits  # by block, and then by the epoch's column in `epochs`
    cdef Py_ssize_t blocks  # in one filter

    def __init__(self, Py_ssize_t ids_in_an_epoch):
        self.blocks = BYTES_FOR_AN_ID * ids_in_an_epoch // BLOCK_BYTES
        self.epochs, self.bits = [], bytearray()

    cdef inline unsigned char* at(self, Py_ssize_t block, Py_ssize_t column) noexcept:
        return <unsigned char*>self.bits + (block * len(self.epochs) + column) * BLOCK_BYTES

    cdef Probes probes_of(self, uint32_t checksum) noexcept:
        # SplitMix64's constants spread the checksum over 64 bits. A probe takes the top 6.
        cdef uint64_t mixed = (checksum + 1ULL) * 0x9E3779B97F4A7C15ULL
        cdef Probes probes
        cdef int i
        probes.block = (mixed >> 32) * <uint64_t>self.blocks >> 32
        mixed = (mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9ULL
        for i in range(PROBES):
            probes.byte[i] = 8 * i + (mixed >> 61)
            probes.bit[i] = 1 << ((mixed >> 58) & 7)
            mixed <<= 6
        return probes

    cpdef list epochs_with(self, uint32_t checksum):
        """The epochs that may hold an id with this checksum."""
        cdef Probes probes = self.probes_of(checksum)
        cdef unsigned char* bits
        cdef Py_ssize_t column
        cdef int i, missing
        found = []
        for column in range(len(self.epochs)):
            bits, missing = self.at(probes.block, column), 0
            for i in range(PROBES):
                missing |= probes.bit[i] & ~bits[probes.byte[i]]
            if not missing:
                found.append(self.epochs[column])
        return found

    def add(self, list checksums, list epochs):
        """Returns the filters that have changed, by epoch, to be saved."""
        cdef unsigned char* bits
        cdef Probes probes
        cdef int i
        self.keep_only(sorted({*self.epochs, *epochs}))
        columns = {epoch: self.epochs.index(epoch) for epoch in set(epochs)}
        for checksum, epoch in zip(checksums, epochs):
            probes = self.probes_of(checksum)
            bits = self.at(probes.block, columns[epoch])
            for i in range(PROBES):
                bits[probes.byte[i]] |= probes.bit[i]
        return {epoch: self.filter_in(column) for epoch, column in columns.items()}

    cdef bytearray filter_in(self, Py_ssize_t column):
        cdef bytearray bits = bytearray(self.blocks * BLOCK_BYTES)
        cdef Py_ssize_t block
        for block in range(self.blocks):
            memcpy(<char*>bits + block * BLOCK_BYTES, self.at(block, column), BLOCK_BYTES)
        return bits

    def restore(self, saved):
        """Takes pairs of an epoch and the filter that `add` gave for it."""
        cdef bytes bits
        cdef Py_ssize_t column, block
        by_epoch = dict(saved)
        self.keep_only(sorted(by_epoch))
        for column, bits in enumerate(map(by_epoch.get, self.epochs)):
            if len(bits) != self.blocks * BLOCK_BYTES:
                raise ValueError("a filter has the wrong size")
            for block in range(self.blocks):
                memcpy(self.at(block, column), <char*>bits + block * BLOCK_BYTES, BLOCK_BYTES)

    def drop_before(self, first):
        self.keep_only([epoch for epoch in self.epochs if epoch >= first])

    cdef int keep_only(self, list epochs) except -1:
        """An epoch that is new gets an empty filter."""
        if epochs == self.epochs:
            return 0
        cdef bytearray bits = bytearray(self.blocks * len(epochs) * BLOCK_BYTES)
        cdef Py_ssize_t old, new, block, target
        for new, epoch in enumerate(epochs):
            if epoch in self.epochs:
                old = self.epochs.index(epoch)
                for block in range(self.blocks):
                    target = (block * len(epochs) + new) * BLOCK_BYTES
                    memcpy(<char*>bits + target, self.at(block, old), BLOCK_BYTES)
        self.epochs, self.bits = epochs, bits
        return 0


@cython.final
cdef class SpillingTable(Table):
    """The newest entries are in memory, and the older ones in `disk`.

    `spill` is called with the table whenever more is in memory than the limits allow.
    """

    cdef object disk, spill
    cdef Filters filters  # the disk's, so that a new id is known as such with no Python
    cdef Py_ssize_t most_entries, most_bytes
    cdef tuple oldest_on_disk  # cached, or None
    cdef Py_ssize_t on_disk  # the disk's count, which spares the usual call any Python

    def __init__(self, disk, spill, most_entries, most_bytes):
        self.disk, self.filters, self.spill = disk, disk.filters, spill
        self.most_entries, self.most_bytes = most_entries, most_bytes

    def __len__(self):
        return len(self.entries) + self.on_disk

    cpdef get(self, str key):
        entry = Table.get(self, key)
        if entry is not None or not self.on_disk:
            return entry
        if not self.filters.epochs_with(checksum_of(key)):
            return None
        return self.disk.get(key)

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
        """What is in memory, as a multiple of the limit."""
        cdef double entries = len(self.entries), size = max(self.nbytes, self.disk.unwritten_bytes)
        return max(entries / self.most_entries, size / self.most_bytes)

    def write_oldest(self, Py_ssize_t most):
        """Moves up to half of the entries. Raises, and changes nothing, if the disk fails."""
        older = list(islice(self.entries.items(), min(most, len(self.entries) // 2)))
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
