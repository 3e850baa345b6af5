from typing import final

@final
class Queue: ...  # used from Cython only: see queue.pxd
