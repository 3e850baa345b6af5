from .encoder cimport Encoder
from .held cimport HeldEvent


cdef int encode_dict(Encoder encoder, object x) except -1
cdef int encode_held(Encoder encoder, HeldEvent event) except -1
