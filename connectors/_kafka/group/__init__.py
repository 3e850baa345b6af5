"""Many workers that learn one model, with their state in a topic."""
