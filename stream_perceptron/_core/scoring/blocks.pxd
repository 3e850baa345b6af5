cdef enum:
    BLOCK = 64  # sampled events


cdef enum:
    ABSENT, NUMBER, ZERO, TRUE, FALSE, OTHER, FIRST_TEXT  # a text's hash takes the kinds from here


cdef struct Block:
    float[BLOCK] numbers  # 0 for every kind but NUMBER
    unsigned char[BLOCK] kinds


cdef int record(Block* block, int at, object value) except -1
cdef void put_in_order(Block* block, int size) noexcept
cdef int present(Block* block) noexcept
cdef object median(Block* block)
cdef double distance(Block* one, Block* other) noexcept
