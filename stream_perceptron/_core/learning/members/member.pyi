from typing_extensions import disjoint_base

@disjoint_base
class Member:
    @property
    def name(self) -> str: ...
