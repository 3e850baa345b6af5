"""Saved state. Only this package knows its layout, which docs/reference/state-format.md gives."""
