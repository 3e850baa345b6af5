"""Formats cut bytes into records, and decode each record."""
