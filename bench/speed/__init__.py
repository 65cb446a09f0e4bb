"""Measurements of the proxy's speed and memory. Each is run by hand, with `python -m`."""
