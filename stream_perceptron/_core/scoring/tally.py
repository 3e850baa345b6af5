from .trainer import Tally as Tally
from .trainer import class_name as class_name
