from typing import final

@final
class Vocabulary: ...  # used from Cython only: see vocabulary.pxd
