"""Keeps the events that wait for labels on disk, once they are too many for a checkpoint."""
