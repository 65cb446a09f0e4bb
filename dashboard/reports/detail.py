"""One request in full: what each component did, and the text that it changed."""

from collections.abc import Iterable
from typing import Self

from django.conf import settings
from django.db.models import Prefetch, prefetch_related_objects
from ninja.errors import HttpError

from dashboard.access import BlockedBy, Viewer
from dashboard.archive import archive
from dashboard.cache.explanation import CacheExplanation, explain_cache
from dashboard.capture.recent import recent_edits
from dashboard.capture.rows import MAX_CHANGES, content_row
from dashboard.filters import Selection
from dashboard.models import Request, RequestComponent, RequestContent, RequestModelCall
from dashboard.reports.requests import RequestRow
from dashboard.reports.totals import Report, ratio


class StepDetail(Report):
    component: str
    kind: str
    acted: bool
    mutated: bool
    reverted: bool
    skipped: bool
    discarded: bool
    """It made an edit that was not sent."""
    saved_gross: int
    saved_unique: int
    saved_usd: float | None
    duration_ms: float
    err: str
    gates: dict[str, int]


class Content(Report):
    path: str
    components: list[str]
    before_tokens: int
    after_tokens: int
    truncated: bool
    """A text was longer than `content_cap_bytes`."""
    before: str
    after: str


class Extraction(Report):
    """A call that a component made to a model. The texts are empty unless they were captured and may be read."""

    component: str
    model: str
    cold: bool
    escalated: bool
    candidate_tokens: int
    saved_tokens: int
    prompt_tokens: int
    completion_tokens: int
    cost_usd: float | None
    saved_usd: float | None
    """On this request alone, at what a token removed by this component was worth in it."""
    net_usd: float | None
    latency_ms: float
    accepted: bool
    rejection: str
    summary: str
    before: str
    after: str


class RequestDetail(RequestRow):
    components: list[StepDetail] = []
    potential_components: list[StepDetail] = []
    content: list[Content] = []
    content_in_memory: bool = False
    """`content` is not stored: it is among the proxy's latest edits."""
    extractions: list[Extraction] = []


class ContentGate(Report):
    content_visible: bool
    """This caller may read stored text."""
    content_captured: bool
    """New text of this tenant's is being stored."""
    capture_blocked_by: BlockedBy
    content_cap_bytes: int
    content_max_changes: int = MAX_CHANGES
    """A request's later changes are left out."""

    @classmethod
    def of(cls, viewer: Viewer, tenant: str | None, **fields: object) -> Self:
        blocked_by = viewer.capture_blocked_by(tenant)
        gate = {
            "content_visible": viewer.reads_content,
            "content_captured": not blocked_by,
            "capture_blocked_by": blocked_by,
            "content_cap_bytes": settings.DASHBOARD.dashboard_content_cap,
        }
        return cls.model_validate(gate | fields)


class RequestView(ContentGate):
    request: RequestDetail
    without_usd: float | None
    """What it would have cost without context-guru."""
    cache: CacheExplanation
    content_archived: bool


def request_view(viewer: Viewer, selection: Selection, request_id: int) -> RequestView:
    row = Request.objects.filter(selection.of_tenant, id=request_id).first()
    if row is None:
        raise HttpError(404, f"no request {request_id}")
    [detail] = shown_to(viewer, [row])
    archived = not detail.content and archive().entry(row.tenant_id, row.session_id) is not None
    without = None if row.spent_usd is None else row.spent_usd + (row.total_saved_usd or 0.0)
    return RequestView.of(
        viewer, row.tenant_id, request=detail, without_usd=without, cache=explain_cache(row), content_archived=archived
    )


def shown_to(viewer: Viewer, rows: Iterable[Request]) -> list[RequestDetail]:
    """With the text that is only in memory, so never to be stored."""
    rows, cap = list(rows), settings.DASHBOARD.dashboard_content_cap
    found = details(rows, text=viewer.reads_content)
    for row, detail in zip(rows, found, strict=True):
        if viewer.reads_content and (changes := recent_edits.of(row)):
            detail.content = [Content.model_validate(vars(content_row(each, row.id, cap=cap))) for each in changes]
            detail.content_in_memory = True
    return found


def details(rows: Iterable[Request], *, text: bool) -> list[RequestDetail]:
    rows = list(rows)
    prefetch_related_objects(
        rows,
        Prefetch("runs", RequestComponent.objects.select_related("pattern").order_by("id")),
        Prefetch("contents", RequestContent.objects.order_by("id") if text else RequestContent.objects.none()),
        Prefetch("model_calls", RequestModelCall.objects.order_by("id")),
    )
    return [_detail(row, text) for row in rows]


def _detail(row: Request, text: bool) -> RequestDetail:
    detail = RequestDetail.model_validate(row)
    for run in row.runs.all():
        runs = detail.potential_components if run.pattern.observed else detail.components
        runs.append(StepDetail.model_validate(vars(run.pattern) | vars(run)))
    detail.content = [Content.model_validate(vars(content)) for content in row.contents.all()]
    token_value = {run.component: ratio(run.saved_usd, run.saved_gross) for run in detail.components}
    detail.extractions = [_extraction(call, token_value.get(call.component), text) for call in row.model_calls.all()]
    return detail


def _extraction(call: RequestModelCall, token_value: float | None, text: bool) -> Extraction:
    saved = 0.0 if not call.saved_tokens else None if token_value is None else call.saved_tokens * token_value
    net = None if saved is None or call.cost_usd is None else saved - call.cost_usd
    texts = {name: getattr(call, name) if text else "" for name in ("summary", "before", "after")}
    return Extraction.model_validate(vars(call) | texts | {"saved_usd": saved, "net_usd": net})
