"""The server's own options, and how every app's options are read from the environment."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SecretStr, ValidationError, model_validator

from contextguru.options.deployment import DeploymentOptions
from contextguru.options.routes import KEY_VARIABLES, RouteOptions
from dashboard.coldstore.options import ColdOptions
from dashboard.options import DashboardOptions
from proxy.cheap_model import CheapModelOptions
from proxy.errors import BadOption
from proxy.options import CommaList, Duration, EnvironmentOnly, Options, ProxyOptions, Secret
from proxy.routes.registry import ROUTES
from tenants.options import HostedOptions, MailOptions
from tenants.signon.options import SignOnOptions

SomeOptions = TypeVar("SomeOptions", bound=Options)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Address:
    host: str
    """An IPv6 address has no brackets."""
    port: int

    @classmethod
    def parse(cls, text: object) -> Self:
        found = re.fullmatch(r"(?:(\[[0-9a-f:.]+\]|[\w.-]*):)?([0-9]{1,5})", str(text).strip().lower())
        if not found or int(found[2]) > 65535:
            raise ValueError("write HOST:PORT, such as 127.0.0.1:4000")
        return cls("127.0.0.1" if found[1] is None else found[1].strip("[]") or "0.0.0.0", int(found[2]))

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def on_every_interface(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    @property
    def url(self) -> str:
        """How a client on this machine gets here."""
        return f"http://localhost:{self.port}" if self.on_every_interface else f"http://{self}"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _host_pattern(text: str) -> str:
    if not re.fullmatch(r"\*|[\w.-]+|\[[0-9a-f:.]+\]", text.lower()):
        raise ValueError("write host names alone, with no scheme or port")
    return text.lower()


class ServerOptions(RouteOptions):
    listen: Annotated[Address, PlainValidator(Address.parse)] = Field(
        default=Address("127.0.0.1", 4000), validation_alias="LISTEN_ADDR"
    )
    """HOST:PORT to serve on. A bare PORT is on loopback; :PORT is on every interface."""
    allowed_hosts: Annotated[tuple[Annotated[str, AfterValidator(_host_pattern)], ...], CommaList] = ()
    """Names, besides loopback and the listen address, by which this server is reached; .example.com takes in
    subdomains."""
    shutdown_timeout: Duration = 120
    """How long replies under way may take to finish once the server is told to stop."""
    idle_exit: Duration = 0
    """Stop after this long with no request and no ping; 1h at least. 0 is never."""
    starting_preset: Annotated[str | None, EnvironmentOnly] = None
    """Stands in for the remembered preset, so the dashboard may still change it. `run` and `install` set it."""
    starting_cache_strategy: Annotated[str | None, EnvironmentOnly] = None
    """The same, for the cache strategy."""
    default_cache_strategy: Annotated[str | None, EnvironmentOnly] = None
    """Applies while no strategy is chosen and the preset is not `off`. `run` and `install` set it to `adaptive`."""
    server_keys: bool = False
    """Send a provider's key, such as ANTHROPIC_API_KEY, upstream in place of the caller's own credential."""
    proxy_token: Secret = None
    """Agents must send this as x-context-guru-token or, where a server key replaces it, as their API key."""

    @property
    def base_urls(self) -> dict[str, str]:
        return {name: getattr(self, f"{name}_upstream") for name in ROUTES}

    @property
    def serves_others(self) -> bool:
        return bool(self.allowed_hosts) or not self.listen.on_loopback

    @property
    def keys_in_use(self) -> dict[str, SecretStr]:
        return {name: key for name in ROUTES if self.server_keys and (key := getattr(self, f"{name}_api_key"))}

    @model_validator(mode="after")
    def _outlasts_the_cache(self) -> Self:
        if 0 < self.idle_exit < 3600:
            raise ValueError("--idle-exit (IDLE_EXIT) must be 0 or at least 1h, the longest that a cache is kept")
        return self

    @model_validator(mode="after")
    def _server_keys_are_safe(self) -> Self:
        if self.server_keys and not self.keys_in_use:
            raise ValueError(f"--server-keys needs {' or '.join(KEY_VARIABLES)}")
        if self.server_keys and not self.proxy_token and self.serves_others:
            raise ValueError("--server-keys off loopback needs PROXY_TOKEN, or anyone could spend those keys")
        return self


_AnyCase = BeforeValidator(str.lower)


class LogOptions(Options):
    cg_log_level: Annotated[Literal["debug", "info", "warn", "warning", "error"], _AnyCase, EnvironmentOnly] = "info"
    """The least that is logged."""
    cg_log_format: Annotated[Annotated[Literal["text", "json"], _AnyCase] | None, EnvironmentOnly] = None
    """The format on stderr: text, or json when CG_LOG_FILE is set."""
    cg_log_file: Annotated[Path | None, EnvironmentOnly] = None
    """A file that gets a copy of the log, as JSON lines."""


GROUPS: dict[str, type[Options]] = {
    "proxy": ProxyOptions,
    "model calls": CheapModelOptions,
    "dashboard": DashboardOptions,
    "cold storage and quotas": ColdOptions,
    "server": ServerOptions,
    "deployment": DeploymentOptions,
    "hosted service": HostedOptions,
    "sign-on": SignOnOptions,
    "mail": MailOptions,
    "logs": LogOptions,
}
"""Every option model, under its heading in --help."""


def variable_of(model: type[Options], name: str) -> str:
    return str(model.model_fields[name].validation_alias or name.upper())


def flag_of(model: type[Options], name: str) -> str | None:
    return None if EnvironmentOnly in model.model_fields[name].metadata else "--" + name.replace("_", "-")


def from_environment(model: type[SomeOptions], environ: Mapping[str, str]) -> SomeOptions:
    names = {str(field.validation_alias or name): name for name, field in model.model_fields.items()}
    values = {key: environ.get(variable_of(model, name), "").strip() for key, name in names.items()}
    try:
        return model.model_validate({key: value for key, value in values.items() if value})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        message = fault["msg"].removeprefix("Value error, ")
        if name := names.get(str(fault["loc"][0]) if fault["loc"] else ""):
            flag, variable = flag_of(model, name), variable_of(model, name)
            message = f"{flag} ({variable}): {message}" if flag else f"{variable}: {message}"
        raise BadOption(message) from None


def secrets_in(environ: Mapping[str, str]) -> list[str]:
    """The values of the options that are secrets. A placeholder such as `x` is too short to hide."""
    fields = [(model, name, field) for model in GROUPS.values() for name, field in model.model_fields.items()]
    variables = [variable_of(model, name) for model, name, field in fields if SecretStr in get_args(field.annotation)]
    return [value for variable in variables if len(value := environ.get(variable, "").strip()) >= 8]
