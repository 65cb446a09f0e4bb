"""/api/adapt: what is in force, what else there is, and changing it."""

import time
from importlib.metadata import version
from typing import Annotated, Literal

from django.conf import settings
from django.utils.module_loading import import_string
from ninja import Router
from ninja.errors import HttpError
from pydantic import BaseModel, ConfigDict, Field

from dashboard.access import ManagersStrategy, Scope, Viewer, ViewerRequest
from dashboard.adapt.advisers import Adviser, Cache, Compaction, Options
from dashboard.adapt.store import Change, Kind, Store
from dashboard.adapt.tools import Tools
from dashboard.adapt.window import WindowChoice, window_choice
from dashboard.capture.recorder import recorder
from dashboard.filters import Text
from dashboard.reports.server import queues
from dashboard.reports.totals import Report
from proxy.cachemodel.compaction import LARGEST_WINDOW, SMALLEST_WINDOW
from proxy.errors import GuruError

ADVISERS: dict[Kind, type[Adviser]] = {"compaction": Compaction, "cache": Cache, "tools": Tools}
_MOST_CHANGES, _WITHIN_SECONDS = 6, 600

router = Router(tags=["choices"])


class InForce(Report):
    version: str
    hosted: bool
    preset: str
    custom_steps: bool
    """A list of steps replaces the preset's."""
    cache_strategy: str
    managers_strategy: ManagersStrategy | None
    """In force over that one now."""
    subscription_pings: bool
    mode: str
    locked: dict[Kind, str]
    """Why a kind cannot be changed from here."""
    upstreams: dict[str, str]
    """Told only to a trusted caller of a local proxy."""
    now_ms: int
    unrecorded: bool
    """A finished request is not yet in the figures."""


class Application(BaseModel):
    model_config = ConfigDict(extra="forbid")

    option: str = Field(max_length=4096, description="One of the report's, or `revert`. Tools may be a comma list.")
    basis: str = Field("", description="The report's. `revert` needs none.")


class ChosenWindow(BaseModel):
    tokens: Literal[0] | Annotated[int, Field(ge=SMALLEST_WINDOW, le=LARGEST_WINDOW)] | None
    """0 is off, and null follows the preset."""


def _require_trusted(viewer: Viewer) -> None:
    if not viewer.hosted and not viewer.manager:
        raise HttpError(403, "only loopback and --dashboard-trusted-cidrs may change this")


def _store(viewer: Viewer) -> Store:
    store: Store = import_string(settings.DASHBOARD_CHOICES)(viewer.tenant)
    return store


@router.get("/adapt", auth=Scope.TENANT, response=InForce)
def get_in_force(request: ViewerRequest) -> InForce:
    """What is done to the caller's next request."""
    viewer, store = request.auth, _store(request.auth)
    config, locks = viewer.config(viewer.tenant), viewer.locks(viewer.tenant)
    upstreams = settings.SERVER.base_urls
    return InForce(
        version=version("context-guru"),
        hosted=viewer.hosted,
        preset=config.preset,
        custom_steps=bool(config.pipeline),
        cache_strategy=config.cache.strategy,
        managers_strategy=viewer.managers_strategy(),
        subscription_pings=config.cache.keepalive_subscription,
        mode=config.mode,
        locked=store.locked() | {kind: locks[each.setting] for kind, each in ADVISERS.items() if each.setting in locks},
        upstreams=upstreams if viewer.manager and not viewer.hosted else {},
        now_ms=int(time.time() * 1000),
        unrecorded=bool(queues["accounting"]()["bytes"] or recorder().counters.queued),
    )


@router.get("/compact-window", auth=Scope.TENANT, response=WindowChoice)
def get_window(request: ViewerRequest, project: Text = "") -> WindowChoice:
    """What `run` and `install` need to know to have the agent compact earlier."""
    viewer, chosen = request.auth, _store(request.auth).window()
    config = viewer.config(viewer.tenant)
    return window_choice(viewer.tenant, config, chosen=chosen, holdout=viewer.holdout(), project=project)


@router.post("/adapt/window/choose", auth=Scope.TENANT, response=WindowChoice)
def choose_window(request: ViewerRequest, given: ChosenWindow) -> WindowChoice:
    """For the agents that `run` and `install` start from now on. 409 in a hosted service."""
    if request.auth.hosted:
        raise HttpError(409, "the window is set where the agent starts; see Setup")
    _require_trusted(request.auth)
    _store(request.auth).choose_window(given.tokens)
    return get_window(request)


@router.get("/adapt/{kind}", auth=Scope.TENANT, response=Options)
def get_options(request: ViewerRequest, kind: Kind) -> Options:
    """The caller's own options of one kind, priced where there is evidence."""
    return ADVISERS[kind](request.auth, _store(request.auth)).report()


@router.post("/adapt/{kind}/apply", auth=Scope.TENANT, response=Options)
def apply_option(request: ViewerRequest, kind: Kind, application: Application) -> Options:
    """400 for an unknown option, 409 for a lock or a stale report, 429 after six changes in ten minutes."""
    viewer, store = request.auth, _store(request.auth)
    _require_trusted(viewer)
    adviser = ADVISERS[kind](viewer, store)
    # A report can be slow, so it is made before other changes are held off.
    report = adviser.report()
    if report.locked:
        raise HttpError(409, report.locked)
    with store.changing():
        change = _reversal(adviser) if application.option == "revert" else _change(adviser, report, application)
        if adviser.current() != report.current:
            raise HttpError(409, "this was changed just now; read the report again")
        if change.after != change.before:
            _make(adviser, change)
    return adviser.report()


def _reversal(adviser: Adviser) -> Change:
    if not (last := adviser.revertible()):
        raise HttpError(409, "there is nothing to revert: no change was applied, or it was edited since")
    return Change(kind=adviser.kind, before=last.after, after=last.before, at=time.time(), is_revert=True)


def _change(adviser: Adviser, report: Options, application: Application) -> Change:
    after = adviser.value_of(application.option, report)
    if application.basis != report.basis:
        raise HttpError(409, "that report is stale; read it again")
    recent = [
        each for each in adviser.store.changes() if each.at > time.time() - _WITHIN_SECONDS and not each.is_revert
    ]
    if len(recent) >= _MOST_CHANGES:
        raise HttpError(429, f"at most {_MOST_CHANGES} changes in ten minutes; try again later")
    return Change(kind=adviser.kind, before=report.current, after=after, at=time.time())


def _make(adviser: Adviser, change: Change) -> None:
    try:
        adviser.set(change.after)
        adviser.store.note(change)
    except (GuruError, OSError) as error:
        raise HttpError(getattr(error, "status", 503), f"the change could not be saved: {error}") from None
