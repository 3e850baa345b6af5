from .encoder cimport Encoder
from .row cimport Row


cdef int encode_scanned(Encoder encoder, Row row) except -1
