"""The one loop: `feed`, the run that it changes, and the report."""
