"""The `cache:` block of the YAML file."""

from proxy.options import Options


class CacheConfig(Options):
    strategy: str = "none"
