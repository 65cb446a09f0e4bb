"""`/stats` and `/metrics`."""
