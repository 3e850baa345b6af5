"""Real outside programs for the tests, the benchmarks and `make stack`."""
