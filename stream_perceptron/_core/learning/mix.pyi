from typing import final

from .ensemble import Ensemble

@final
class Mix(Ensemble): ...
