"""The YAML document that says what is done to a caller's requests."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from proxy.cachemodel.config import CacheConfig
from proxy.components.base import Component
from proxy.levers.registry import components as known_components
from proxy.levers.toolfilter import Toolfilter
from proxy.options import Options
from proxy.presets import DEFAULT_PRESET, PRESETS
from proxy.yaml_loader import describe


class StoreConfig(Options):
    enabled: bool = True
    """Off: nothing is put behind a marker, so only lossless components act."""


class Config(Options):
    preset: str = DEFAULT_PRESET
    """Which components run, and with what options."""
    pipeline: tuple[str, ...] = ()
    """Replaces the preset's components."""
    components: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    """Options by component. A block replaces the preset's block whole."""
    exempt_tools: tuple[str, ...] = ()
    """Tools whose output is never changed. `*` is a wildcard."""
    mode: Literal["sync", "observe"] = "sync"
    """`observe` changes nothing and reports what `sync` would have saved."""
    store: StoreConfig = StoreConfig()
    cache: CacheConfig = CacheConfig()

    @model_validator(mode="before")
    @classmethod
    def _without_blank_keys(cls, document: object) -> object:
        if not isinstance(document, dict):
            return document
        return {key: value for key, value in document.items() if value is not None or key not in cls.model_fields}

    @field_validator("preset", mode="before")
    @classmethod
    def known_preset(cls, name: object) -> object:
        # YAML reads a bare `off` as false.
        name = "off" if name is False else name
        if not isinstance(name, str) or name not in PRESETS:
            raise ValueError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
        return name

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        self.build([*self.pipeline, *self.components])
        return self

    @cached_property
    def steps(self) -> tuple[Component, ...]:
        """The components that run, in order. The tool filter runs whenever anything does."""
        names = self.pipeline or PRESETS[self.preset].pipeline
        return self.build([*names, Toolfilter.name] if names else ())

    @property
    def spares_bound_threads(self) -> bool:
        return not self.pipeline and PRESETS[self.preset].spares_bound_threads

    @property
    def compacts_earlier(self) -> bool:
        return self.mode == "sync" and not self.pipeline and PRESETS[self.preset].compacts_earlier

    def build(self, names: Iterable[str]) -> tuple[Component, ...]:
        return tuple(self._component(name) for name in dict.fromkeys(names))

    def _component(self, name: str) -> Component:
        known = known_components()
        if name not in known:
            raise ValueError(f"unknown component {name!r}; choose from {', '.join(sorted(known))}")
        block = self.components.get(name, PRESETS[self.preset].settings.get(name)) or {}
        try:
            return known[name].model_validate(block)
        except ValidationError as error:
            raise ValueError(f"components.{name}.{describe(error)}") from None
