"""Two client libraries behind one interface."""
