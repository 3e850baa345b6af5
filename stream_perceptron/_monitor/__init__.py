"""Metrics and HTTP routes."""
