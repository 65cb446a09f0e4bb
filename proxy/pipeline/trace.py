"""What is noted while a request's components run."""

import threading
from collections.abc import Callable
from dataclasses import replace

from msgspec import Struct

from proxy.components.base import Component
from proxy.outcome import ComponentRun, ModelCall
from proxy.pipeline.request import Prepared


class StepTrace(Struct):
    offered: bool = False
    mutated: bool = False
    reverted: bool = False
    late: bool = False
    seconds: float = 0.0
    error: str = ""
    gates: dict[str, int] = {}
    details: dict[str, int] = {}

    def decline(self, gate: str, detail: str = "") -> None:
        self.offered = True
        if gate:
            self.gates[gate] = self.gates.get(gate, 0) + 1
        if detail:
            self.details[detail] = self.details.get(detail, 0) + 1

    def result(self, component: Component) -> ComponentRun:
        return ComponentRun(
            component=component.name,
            kind=component.kind,
            mutated=self.mutated,
            reverted=self.reverted,
            skipped=not self.offered,
            duration_ms=self.seconds * 1000,
            err=self.error,
            gates=self.gates,
            details=self.details,
        )


class ModelCalls:
    """Collects the calls that components make. One that ends after its request has gone upstream is booked alone."""

    def __init__(self, book_late: Callable[[Prepared, ModelCall], None]) -> None:
        self._book_late = book_late
        self._calls: list[ModelCall] = []
        self._sent: Prepared | None = None
        self._lock = threading.Lock()

    def book(self, call: ModelCall) -> None:
        with self._lock:
            if not self._sent:
                self._calls.append(call)
                return
        self._book_late(self._sent, call)

    def close(self, prepared: Prepared) -> Prepared:
        with self._lock:
            self._sent = replace(prepared, model_calls=tuple(self._calls)) if self._calls else prepared
            return self._sent
