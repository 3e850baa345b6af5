"""Speed, memory and accuracy beside the real peers. See docs/benchmarks.md."""
