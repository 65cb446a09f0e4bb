"""The proxy's options, and the types from which every app declares its own.

A field is the whole declaration: `idle_exit` is `--idle-exit`, `IDLE_EXIT` and a line of `--help`.
"""

import re
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, SecretStr

from proxy.field_docs import add_field_docs

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?)(ms|[smhd])"


def _seconds(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(f"(?:{_DURATION_PART})+", value.strip()):
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_DURATION_PART, value))
    if isinstance(value, str) and not re.fullmatch(r"\d+(\.\d+)?", value.strip()):
        raise ValueError("write a duration such as 90s, 15m, 1h30m or 7d")
    return value


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _base_url(value: str) -> str:
    try:
        url = HttpUrl(value)
    except ValueError:
        raise ValueError("write a URL that starts with http:// or https://") from None
    if url.query or url.fragment or url.username:
        raise ValueError("a base URL has no user, query or fragment")
    # A closing /. says that no /v1 is to be added, and parsing drops it.
    return str(url).rstrip("/") + ("/." if value.endswith("/.") else "")


class EnvironmentOnly:
    """Marks an option that has no flag, such as a secret, which `ps` would show."""


Duration = Annotated[float, BeforeValidator(_seconds), Field(ge=0, allow_inf_nan=False)]
"""Seconds, written as `90`, `15m` or `1h30m`."""
CommaList = BeforeValidator(_split_commas)
BaseUrl = Annotated[str, AfterValidator(_base_url)]
Secret = Annotated[SecretStr | None, EnvironmentOnly]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", json_schema_extra=add_field_docs)


class ProxyOptions(Options):
    preset: str | None = None
    """Which components run; `context-guru presets` lists the choices. Ignored with --config."""
    config: Path | None = None
    """A YAML file with the preset, the pipeline and the cache strategy."""
    cache_strategy: str | None = None
    """How the provider's cache is kept warm; `context-guru strategies` lists the choices. Overrides --config."""
    mode: Literal["sync", "observe"] | None = None
    """`observe` changes nothing and reports what `sync` would have saved."""
    holdout: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The fraction of new sessions, from 0 to 1, that go through untouched, so that the saving can be measured."""
    store: bool | None = None
    """Off: nothing is put behind a marker, so only lossless components act."""
    data_dir: Path = Field(default_factory=lambda: user_data_path("context-guru", appauthor=False))
    """Where the databases and the secret key are kept."""
    upstream_header_timeout: Duration = 600
    """How long an upstream may stay silent, before its first byte or between two."""
    session_state_retention: Duration = 720 * 3600
    """How long the ledger keeps an idle thread's lasting edits; 0 is for ever. A bound one's stay a year at least."""
    thread_memory_bytes: Annotated[int, Field(ge=1 << 20), EnvironmentOnly] = 192 << 20
    """The most that a worker remembers of recent threads, at about 1 KB a message. A forgotten one is parsed again."""
    inject_expand: Annotated[Literal["auto", "always", "never"], EnvironmentOnly] = "auto"
    """Whether new threads get the recovery tool. `auto`: when a component may need it."""
    model_prices: Annotated[Path | None, EnvironmentOnly] = None
    """A YAML file of prices that override the bundled ones."""
    context_guru_keepalive: Annotated[bool, EnvironmentOnly] = True
    """Off: no request is held and no ping is sent, whatever the cache strategy."""
    context_guru_keepalive_models: Annotated[tuple[str, ...], CommaList, EnvironmentOnly] = ()
    """A gateway's own names for Claude models, which may then be pinged."""
