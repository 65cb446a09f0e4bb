"""Resolves the proxy's configuration: the file or the preset, then the options that beat it."""

from pydantic import ValidationError

from proxy.config import Config
from proxy.errors import BadOption
from proxy.options import ProxyOptions
from proxy.yaml_loader import describe, read_yaml


def resolve_config(options: ProxyOptions) -> Config:
    if options.config:
        config = read_yaml(Config, options.config)
    else:
        try:
            config = Config(preset=options.preset) if options.preset else Config()
        except ValidationError as error:
            raise BadOption(f"--preset (PRESET): {describe(error).removeprefix('preset: ')}") from None
    if options.cache_strategy:
        try:
            config = config.model_copy(update={"cache": config.cache.with_strategy(options.cache_strategy)})
        except ValueError as error:
            raise BadOption(f"--cache-strategy (CACHE_STRATEGY): {error}") from None
    if options.mode:
        config = config.model_copy(update={"mode": options.mode})
    if options.store is not None:
        config = config.model_copy(update={"store": config.store.model_copy(update={"enabled": options.store})})
    return config
