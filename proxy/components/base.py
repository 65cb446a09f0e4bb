"""What a component is given and what it answers.

Markers, the never-larger check, deadlines, exemptions, the ledger and accounting are the pipeline's job.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from msgspec import Struct
from pydantic import BaseModel, ConfigDict

from proxy.calls import Call
from proxy.field_docs import add_field_docs
from proxy.outcome import ModelCall
from proxy.outputs import ToolOutput
from proxy.usage import Rates


@dataclass(frozen=True, slots=True)
class Turn:
    """One message as the model reads it."""

    role: str
    text: str
    calls: tuple[Call, ...] = ()
    opens_step: bool = False
    """History may be cut just before this message without parting a call from its result."""
    irreplaceable: bool = False
    """It acts by more than its text, as a change of tools or of effort does."""


class Rewrite(Struct, frozen=True):
    text: str
    event: str = ""
    """Counted beside the gates."""
    detail: str = ""
    """A finer name for /stats, such as the filter that acted."""


class Declined(Struct, frozen=True):
    gate: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class ModelAnswer:
    text: str
    truncated: bool
    call: ModelCall
    """Its usage, cost and latency, for the component to complete and book. A failed call names its `rejection`."""


class Model(Protocol):
    """A model that a component may call."""

    @property
    def name(self) -> str: ...
    @property
    def rates(self) -> Rates | None: ...
    @property
    def window(self) -> int | None: ...
    def ask(self, *, component: str, system: str, prompt: str, max_tokens: int, timeout: float) -> ModelAnswer:
        """Blocks for `timeout` seconds at most, and never raises."""


class ThreadView(Protocol):
    """The thread around an output."""

    @property
    def key(self) -> str:
        """The same on every request of this thread, and on no other tenant's."""

    @property
    def tokens(self) -> int:
        """The estimated size of the request."""

    @property
    def window(self) -> int | None: ...
    @property
    def rates(self) -> Rates | None: ...
    @property
    def cached(self) -> bool:
        """Whether the provider caches this thread's prefix."""

    @property
    def cold(self) -> bool:
        """Whether that cache has surely expired."""

    @property
    def outputs(self) -> Sequence[ToolOutput]:
        """Oldest first: for a reducer those before its own, for a reviser all."""

    @property
    def inputs(self) -> Sequence[ToolOutput]:
        """The long strings among the calls' arguments, such as a file that was written, oldest first."""

    @property
    def turns(self) -> Sequence[Turn]:
        """One for each of the client's messages. A summarised span has its summary first, then empty turns."""

    def model(self, source: Literal["incoming", "config"], name: str | None = None) -> Model | None: ...
    def book(self, call: ModelCall) -> None:
        """Reports a model call and its cost; from any thread, also after the request has ended."""


class Proposal(Struct, frozen=True):
    """A change to what was already sent. `write` runs only if the planner takes it."""

    target: ToolOutput | range
    """One text, or whole messages that become one user message; the range starts and stops where steps open."""
    tokens_after: int
    write: Callable[[str], Rewrite | Declined]
    """Is given the marker for the target."""
    agreed: bool = False
    """The planner found that it pays on an earlier request, and the text has been paid for since."""


class Component(BaseModel, ABC):
    """Its fields are its options, and its docstring is what `presets`, the dashboard and the manual say of it."""

    model_config = ConfigDict(frozen=True, extra="forbid", json_schema_extra=add_field_docs)

    name: ClassVar[str]
    loses: ClassVar[str] = ""
    """What the model no longer sees without asking for it. Empty for a lossless component."""
    kind: ClassVar[str]
    """How the dashboard groups it: `lossless`, `offload`, `history` or `request`."""
    gates: ClassVar[Mapping[str, str]] = {}
    """A plain sentence for each gate and event of its own. Those in `COMMON_GATES` need none."""

    @classmethod
    def describe(cls) -> str:
        """The first paragraph of its docstring."""
        return " ".join((inspect.getdoc(cls) or "").partition("\n\n")[0].split())

    @classmethod
    def all_gates(cls) -> dict[str, str]:
        """With those of the classes that it is made from."""
        return {gate: text for base in reversed(cls.__mro__) for gate, text in vars(base).get("gates", {}).items()}

    @property
    def deadline(self) -> float:
        """Seconds that it may take on one text."""
        return 1.0


class Reducer(Component):
    """Shrinks an output before its first send."""

    takes_file_reads: ClassVar[bool] = False

    @classmethod
    def __pydantic_init_subclass__(cls, **options: object) -> None:
        cls.kind = "offload" if cls.loses else "lossless"

    @abstractmethod
    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined: ...


class Reviser(Component):
    """Proposes changes to history. The planner takes them on a cold cache, or once they pay."""

    kind = "history"

    cold_cache: bool = True
    """Act at once when the cache has surely expired."""
    rent_multiple: float = 2.0
    """On a warm cache, act when keeping the text has cost this many times the rewrite that removing it forces."""

    @abstractmethod
    def propose(self, thread: ThreadView) -> Sequence[Proposal] | Declined: ...
