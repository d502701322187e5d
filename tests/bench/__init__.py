"""Benchmarks: the module and kubectl in turns, on a real API server. See docs/performance.md."""
