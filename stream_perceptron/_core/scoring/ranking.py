from .trainer import Ranking as Ranking
from .trainer import sum_rankings as sum_rankings
