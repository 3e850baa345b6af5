"""Kafka as a source, a sink, and the place where a group of workers keeps its state."""
