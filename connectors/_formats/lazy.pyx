"""Decodes a record when asked, so that it reuses the memory of the one before."""

cimport cython


@cython.final
cdef class LazyEvents:
    """`quickly` takes one record. Where it fails, `carefully` takes a list and names the cause."""

    cdef object records, quickly, carefully

    def __cinit__(self, records, quickly, carefully):
        self.records, self.quickly, self.carefully = records, quickly, carefully

    def __len__(self):
        return len(self.records)

    def __getitem__(self, Py_ssize_t index):
        record = self.records[index]
        if type(record) is bytes:
            try:
                return self.quickly(record)
            except (ValueError, RecursionError):
                pass
        return self.carefully([record])[0]
