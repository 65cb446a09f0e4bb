"""Holds idle threads, and pings their caches."""
