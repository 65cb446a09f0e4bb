"""The operator's file of upstreams. A tenant chooses one by name, and never sees or gives a URL."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from proxy.caller import Upstream
from proxy.errors import BadOption
from proxy.options import BaseUrl, Options
from proxy.routes.registry import ROUTES
from proxy.yaml_loader import read_yaml
from tenants.options import HostedOptions

CLOUDS = ("bedrock", "mantle", "vertex", "foundry", "azure")
PROVIDERS = ("anthropic", "openai", *CLOUDS)
"""An account chooses its upstream for these. For any other route, all get the file's first."""


class _Entry(Options):
    name: Annotated[str, Field(max_length=64)]
    dialect: Literal[*ROUTES]  # type: ignore[valid-type]
    base_url: BaseUrl
    key_env: str | None = None
    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    cloud_identity: bool = False
    """Sign with the service's own AWS credentials."""
    region: str | None = None
    """To sign for, if `base_url` does not show it."""

    @field_validator("name")
    @classmethod
    def _is_plain(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w .-]*", name):
            raise ValueError("start with a letter or digit, and use only those, plain spaces, `_`, `.` and `-`")
        return name

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if self.cloud_identity and self.key_env is not None:
            raise ValueError("give `key_env` or `cloud_identity`, not both")
        if self.region and not self.cloud_identity:
            raise ValueError("`region` is only for `cloud_identity`")
        self.identity()
        return self

    def identity(self) -> dict[str, str] | None:
        return ROUTES[self.dialect].own_identity(self.base_url, self.region) if self.cloud_identity else None


class _File(Options):
    upstreams: Annotated[list[_Entry], Field(min_length=1)]

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        [(name, uses)] = Counter(entry.name for entry in self.upstreams).most_common(1)
        if uses > 1:
            raise ValueError(f"two upstreams are named {name!r}")
        return self


class Upstreams:
    def __init__(self, options: HostedOptions, environ: Mapping[str, str]) -> None:
        entries = read_yaml(_File, options.upstreams).upstreams if options.upstreams else []
        self.by_provider: dict[str, dict[str, Upstream]] = {provider: {} for provider in ROUTES}
        self.keys: list[str] = []
        """The server's own, for the log to hide."""
        for index, entry in enumerate(entries):
            credentials = entry.identity()
            place = f"{options.upstreams}: upstreams.{index}.{'cloud_identity' if credentials else 'key_env'}"
            if entry.key_env is not None:
                # The name is not repeated: it may be the key itself, pasted by mistake.
                if not (key := environ.get(entry.key_env, "").strip()):
                    raise BadOption(f"{place}: the variable that it names is not set")
                credentials = ROUTES[entry.dialect].credentials(key, entry.header)
                self.keys.append(key)
            if credentials and options.anyone_may_register:
                raise BadOption(
                    f"{place}: anyone could register and spend this key; "
                    "set --register-domains, or CG_REGISTER to invite or closed"
                )
            upstream = Upstream(base_url=entry.base_url, credentials=credentials, may_sign=entry.cloud_identity)
            self.by_provider[entry.dialect][entry.name] = upstream
        wanted = {"anthropic": options.cg_default_anthropic_upstream, "openai": options.cg_default_openai_upstream}
        self.defaults = {provider: self._default(provider, wanted.get(provider, "")) for provider in PROVIDERS}

    def _default(self, provider: str, wanted: str) -> str:
        names = self.by_provider[provider]
        if wanted and wanted not in names:
            logging.getLogger(__name__).warning("There is no %s upstream named %r to be the default", provider, wanted)
        return wanted if wanted in names else next(iter(names), "")

    def chosen(self, provider: str, name: str) -> Upstream | None:
        """A name that has left the file leads nowhere: the tenant's key must not go to a host that they never chose."""
        named = self.by_provider[provider]
        return named.get(name or self.defaults.get(provider) or next(iter(named), ""))

    def with_server_key(self, account: object) -> list[str]:
        """The providers on which an account needs no key of its own."""
        chosen = {provider: self.chosen(provider, getattr(account, f"up_{provider}")) for provider in PROVIDERS}
        return [provider for provider, upstream in chosen.items() if upstream and upstream.credentials is not None]
