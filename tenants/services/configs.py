"""Each tenant's YAML document, laid over the default that managers set."""

import logging
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import RootModel

from proxy.config import Config
from proxy.errors import BadOption, Refused
from proxy.yaml_loader import dump_yaml, parse_yaml
from tenants.models import Service, Tenant
from tenants.services import audit

log = logging.getLogger(__name__)

MAX_LENGTH = 64 << 10
_GOES_WITH_THE_PRESET = ("pipeline", "components")


def document(text: str) -> dict[str, Any]:
    parsed = parse_yaml(RootModel[dict[str, Any]], text, "config_yaml").root
    # YAML reads a bare `off` as false.
    return parsed | {"preset": "off"} if parsed.get("preset") is False else parsed


def written(values: Mapping[str, Any]) -> str:
    return dump_yaml(dict(values)) if values else ""


def effective_yaml(own: str, default: str) -> str:
    """Each top-level key is the tenant's if they have it, and the default's if not."""
    try:
        theirs, inherited = document(own), document(default)
    except BadOption:
        return own
    if "preset" in theirs:
        inherited = {key: value for key, value in inherited.items() if key not in _GOES_WITH_THE_PRESET}
    if inherited.keys() <= theirs.keys():
        return own
    return written(inherited | theirs) if theirs else default


def validated(own: str, default: str = "") -> Config:
    try:
        config = parse_yaml(Config, effective_yaml(own, default), "config_yaml")
    except BadOption as error:
        raise Refused(400, "bad_config", str(error)) from None
    if "keepalive_terminal_tools" in config.cache.model_fields_set:
        why = "only the server's own configuration may set this"
        raise Refused(400, "bad_config", f"config_yaml: cache.keepalive_terminal_tools: {why}")
    return config


@lru_cache(256)
def in_force(own: str, default: str) -> Config:
    """A stored document that no longer builds, as after an upgrade, lets traffic pass unchanged."""
    try:
        return validated(own, default)
    except Refused as error:
        log.warning("A stored configuration cannot be used, so its traffic passes unchanged: %s", error)
        return Config(preset="off")


def preset_name(config: Config) -> str:
    return "custom" if config.pipeline else config.preset


def with_choices(
    text: str,
    *,
    preset: str | None = None,
    strategy: str | None = None,
    mode: str | None = None,
    pipeline: list[str] | None = None,
) -> str:
    """The document with those keys set, or removed where the choice is empty. If nothing changes, its comments stay."""
    try:
        before = document(text)
    except BadOption as error:
        raise Refused(400, "bad_config", str(error)) from None
    after = _with_key(_with_key(before, "preset", preset), "mode", mode)
    # An earlier pipeline would win over the preset that was just chosen.
    after = _with_key(after, "pipeline", [] if pipeline is None and preset is not None else pipeline)
    if strategy is not None and isinstance(cache := after.get("cache") or {}, dict):
        after = _with_key(after, "cache", _with_key(cache, "strategy", strategy))
    return text if after == before else written(after)


def _with_key(values: dict[str, Any], key: str, value: object) -> dict[str, Any]:
    if value is None:
        return values
    return values | {key: value} if value else {name: each for name, each in values.items() if name != key}


def set_default(actor: Tenant, text: str) -> None:
    audit.require_manager(actor, "change the default configuration")
    validated(text)
    with audit.changing() as service:
        if (after := text if text.strip() else Service().default_config) != service.default_config:
            audit.record(actor, None, "default_config", service.default_config, after)
            service.default_config = after
            service.save()
