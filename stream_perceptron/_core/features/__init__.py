"""From an event to named, scaled numbers."""
