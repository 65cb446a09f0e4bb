"""The choices that can be changed while the proxy runs: preset, cache strategy and tool filter."""
