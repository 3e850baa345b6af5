"""Joining labels that come after their events."""
