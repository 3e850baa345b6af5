"""The members of an ensemble: each scores an event in its own way."""
