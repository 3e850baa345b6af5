from typing import final

@final
class Tokenizer: ...  # used from Cython only: see tokens.pxd
