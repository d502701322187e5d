"""What deploy/ ships, before a real API server and a real Prometheus."""
