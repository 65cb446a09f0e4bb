"""What the server says about itself."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Literal

from django.conf import settings
from pydantic import ConfigDict

from dashboard import health
from dashboard.access import Viewer
from dashboard.adapt.in_force import server_config
from dashboard.capture.recorder import recorder
from dashboard.database import metrics_connection, stored_bytes
from dashboard.live import Events
from dashboard.models import SubscriptionUsage
from dashboard.redaction import redact
from dashboard.reports.totals import Report
from dashboard.toolfilter.store import listed
from proxy.caller import LOCAL_TENANT
from proxy.levers.toolfilter import Toolfilter

queues: dict[str, Callable[[], Mapping[str, int]]] = {}
"""Counters that the request path lends to /api/capture. It reads `accounting` and `observe`."""

_LIMIT_PREFIX = "anthropic-ratelimit-unified-"


class WhoAmI(Report):
    """A hosted service adds the account."""

    model_config = ConfigDict(extra="allow")

    hosted: bool
    authenticated: bool
    """Signed in to an account, which a local dashboard does not have."""
    manager: bool
    content_visible: bool
    simulated: bool
    """The traffic was played against a simulated provider."""
    degraded: dict[str, str]
    """What is not working, by part: `database`, `redis`, `mail` or `archive`."""


class Configuration(Report):
    scope: Literal["server"] = "server"
    config: dict[str, Any]
    description: str = "What this server runs with: the preset expanded, defaults filled in and overrides applied."


class CaptureMode(Report):
    mode: str


class CaptureHealth(CaptureMode):
    captured: int
    written: int
    dropped: int
    """In no total, because they could not be priced or stored at all."""
    unmeasured: int
    """On the bill, but with no saving claimed: the proxy was too busy to count their tokens."""
    set_aside: int
    """They waited on disk for the database, and so lost their text and inventory."""
    errors: int
    queued: int
    queue_cap: int
    sse_clients: int
    db_path: str
    db_bytes: int
    observe_queue: dict[str, int] | None


class Capture(Report):
    capture: CaptureHealth | CaptureMode
    description: str = (
        "Requests are priced and written in the background. Under overload their savings go unmeasured, and while the "
        "database is away they wait, so their cost is kept. The counters are this process's, since it started."
    )


class LimitWindow(Report):
    used_pct: float
    resets_at: int | None


class Limits(Report):
    """Empty until a subscription's reply has been seen."""

    ts: int | None = None
    status: str | None = None
    five_hour: LimitWindow | None = None
    seven_day: LimitWindow | None = None


def whoami(viewer: Viewer) -> WhoAmI:
    return WhoAmI(
        hosted=viewer.hosted,
        authenticated=viewer.hosted and bool(viewer.tenant),
        manager=viewer.manager,
        content_visible=viewer.reads_content,
        simulated=settings.DASHBOARD.dashboard_simulated,
        degraded=dict[str, str](health.troubles().items()),
        **viewer.account(),
    )


def configuration() -> Configuration:
    config = server_config()
    resolved: dict[str, Any] = config.model_dump(mode="json") | {
        "pipeline": [step.name for step in config.steps],
        "components": {step.name: step.model_dump(mode="json") for step in config.steps},
        "proxy": settings.PROXY.model_dump(mode="json", exclude={"preset", "mode", "store"}),
        "dashboard": settings.DASHBOARD.model_dump(mode="json"),
    }
    if toolfilter := resolved["components"].get(Toolfilter.name):
        toolfilter["remove"] = list(dict.fromkeys([*toolfilter["remove"], *listed(LOCAL_TENANT)]))
    return Configuration(config=_without_secrets(resolved))


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_secrets(each) for each in value]
    return redact(value) if isinstance(value, str) else value


def capture(viewer: Viewer) -> Capture:
    if viewer.hosted and not viewer.manager:
        return Capture(capture=CaptureMode(mode=server_config().mode))
    writer, path = recorder(), str(metrics_connection().settings_dict["NAME"])
    recorded, accounting = writer.counters, queues.get("accounting", dict)()
    counters = CaptureHealth(
        **asdict(recorded) | {"dropped": recorded.dropped + accounting.get("unaccounted", 0)},
        unmeasured=accounting.get("unmeasured", 0),
        queue_cap=writer.capacity,
        sse_clients=Events.readers,
        db_path=":memory:" if path.startswith("file:") else path if viewer.manager else "",
        db_bytes=stored_bytes(),
        mode=server_config().mode,
        observe_queue=dict(queues["observe"]()) if "observe" in queues else None,
    )
    return Capture(capture=counters)


def limits(viewer: Viewer) -> Limits:
    seen = SubscriptionUsage.objects.filter(tenant_id=viewer.tenant).first()
    if seen is None:
        return Limits()
    headers = {name.lower().removeprefix(_LIMIT_PREFIX): value for name, value in seen.headers.items()}
    return Limits(
        ts=seen.ts, status=headers.get("status"), five_hour=_window(headers, "5h"), seven_day=_window(headers, "7d")
    )


def _window(headers: dict[str, str], name: str) -> LimitWindow | None:
    reset = headers.get(f"{name}-reset", "")
    with suppress(KeyError, ValueError):
        if 0 <= (used := float(headers[f"{name}-utilization"])) < 100:
            return LimitWindow(used_pct=round(used * 100, 4), resets_at=int(reset) * 1000 if reset.isdigit() else None)
    return None
