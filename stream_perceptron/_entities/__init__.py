"""Gives each event features from the past of its entities, such as its card or its shop."""

from .entities import Entities
from .saved import SavedEntities, unite

__all__ = ["Entities", "SavedEntities", "unite"]
