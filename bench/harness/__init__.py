"""Benchmark runs: the files that a harness writes, and what the Benchmarks tab makes of them."""
