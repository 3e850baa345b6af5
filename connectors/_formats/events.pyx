"""Decodes a record when asked, so that it reuses the memory of the one before."""

cimport cython

from stream_perceptron._errors import BadEvent


@cython.final
cdef class LazyEvents:
    """Where `quickly` fails on a record, `carefully` decodes it or names the cause."""

    cdef object records, quickly, carefully, extract

    def __cinit__(self, records, quickly, carefully, extractor):
        self.records, self.quickly, self.carefully = records, quickly, carefully
        self.extract = extractor.extract

    def __len__(self):
        return len(self.records)

    def __getitem__(self, Py_ssize_t index):
        record = self.records[index]
        try:
            decoded = self.decode(record)
            return self.extract(decoded) if type(decoded) is dict else decoded
        except BadEvent as error:
            return error.with_traceback(None)

    cdef object decode(self, record):
        if type(record) is bytes:
            try:
                return self.quickly(record)
            except (ValueError, RecursionError):
                pass
        return self.carefully(record)
