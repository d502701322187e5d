"""The module and kubectl in turns, on a real API server. See docs/contributing/performance.md."""
