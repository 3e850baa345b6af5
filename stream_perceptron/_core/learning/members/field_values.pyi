from typing import final

MOST_FIELDS: int

@final
class FieldValues: ...  # used from Cython only: see field_values.pxd
