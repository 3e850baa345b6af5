from typing import Any, Self

from typing_extensions import disjoint_base

@disjoint_base
class Learner: ...

@disjoint_base
class Foreign(Learner):
    def __new__(cls, model: Any) -> Self: ...
    @property
    def takes_weight(self) -> bool: ...
