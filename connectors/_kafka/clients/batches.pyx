"""The records of Kafka's batches (message format 2), as columns and with no object for each."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t


cdef struct Span:
    const unsigned char* at
    const unsigned char* end


cdef inline int64_t read_number(Span* span) except? -2:
    """A zigzag varint."""
    cdef uint64_t bits = 0
    cdef int shift = 0
    cdef unsigned char byte
    while span.at < span.end and shift < 64:
        byte = span.at[0]
        span.at += 1
        bits |= <uint64_t>(byte & 0x7F) << shift
        if byte < 0x80:
            return <int64_t>(bits >> 1) ^ -<int64_t>(bits & 1)
        shift += 7
    raise ValueError("a number in a record batch does not end")


cdef inline Span take(Span* span, int64_t size) except *:
    if not 0 <= size <= span.end - span.at:
        raise ValueError("a length in a record batch points outside it")
    span.at += size
    return Span(span.at - size, span.at)


cdef inline object read_bytes(Span* span, bint wanted):
    cdef int64_t size = read_number(span)
    if size < 0:
        return None
    cdef Span content = take(span, size)
    return PyBytes_FromStringAndSize(<const char*>content.at, size) if wanted else None


cdef list read_headers(Span* record):
    cdef list headers = []
    cdef Span name
    for _ in range(read_number(record)):
        name = take(record, read_number(record))
        text = (<const char*>name.at)[:name.end - name.at].decode("utf-8", "replace")
        headers.append((text, read_bytes(record, True)))
    return headers


@cython.final
cdef class Columns:
    """Gathers the records of one batch after another. A column that is not asked for is None."""

    cdef readonly list offsets, values, times, keys, headers

    def __cinit__(self, bint with_times, bint with_keys):
        self.offsets, self.values = [], []
        if with_times:
            self.times = []
        if with_keys:
            self.keys, self.headers = [], []

    def add(
        self,
        const unsigned char[::1] records,
        int64_t count,
        int64_t base_offset,
        int64_t base_time,
        bint is_append_time,
        int64_t from_offset,
    ):
        """Adds the records at or past `from_offset`. With the broker's time, all have the same."""
        cdef Span batch = Span(NULL, NULL), record
        cdef int64_t time, offset
        if records.shape[0]:
            batch = Span(&records[0], &records[0] + records.shape[0])
        for _ in range(count):
            record = take(&batch, read_number(&batch))
            take(&record, 1)  # attributes, which Kafka does not use
            time = <int64_t>(<uint64_t>base_time + <uint64_t>read_number(&record))
            offset = <int64_t>(<uint64_t>base_offset + <uint64_t>read_number(&record))
            if offset < from_offset:
                continue
            key = read_bytes(&record, self.keys is not None)
            self.values.append(read_bytes(&record, True))
            self.offsets.append(offset)
            if self.times is not None:
                if is_append_time:
                    time = base_time
                self.times.append(time / 1000.0 if time >= 0 else None)
            if self.keys is not None:
                self.keys.append(key)
                self.headers.append(read_headers(&record))
        if batch.at != batch.end:
            raise ValueError("a record batch is longer than its records")
