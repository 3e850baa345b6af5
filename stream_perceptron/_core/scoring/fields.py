from .trainer import FieldHealth as FieldHealth
