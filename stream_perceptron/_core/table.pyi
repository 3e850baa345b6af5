from typing_extensions import disjoint_base

@disjoint_base
class Table: ...  # used from Cython only: see table.pxd
