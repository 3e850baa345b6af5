"""The compiled hot path: event → features → scores → update."""
