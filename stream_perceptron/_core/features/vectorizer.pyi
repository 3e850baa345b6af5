from typing import final

@final
class Vectorizer: ...  # used from Cython only: see vectorizer.pxd
