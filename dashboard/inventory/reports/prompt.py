"""One request's prefix, region by region."""

import textwrap
from typing import Literal

from dashboard.access import Viewer
from dashboard.filters import Selection
from dashboard.inventory.models import Carried, DeclarationText, Entry
from dashboard.reports.totals import Report, percent
from proxy.declarations import Kind
from proxy.dialects.instructions import heading_of

Owner = Literal["agent_prompt", "agent_tools", "your_prompt", "your_mcp", "your_skills"]


class Region(Report):
    kind: Kind
    name: str
    server: str
    owner: Owner
    tokens: int
    share: float | None
    """Percent of the prefix."""
    has_text: bool
    text: str
    """Empty for a viewer who may not read content."""
    truncated: bool


class PromptShare(Report):
    owner: Owner
    yours: bool
    tokens: int
    share: float | None


class PromptReport(Report):
    captured: bool = False
    """There is a prefix to show, with or without its text."""
    content_visible: bool
    blocked_by: str
    """Who keeps text from being stored now: `operator`, `tenant` or nobody."""
    session: str = ""
    ts: int | None = None
    digest: str = ""
    tokens: int = 0
    filtered_tokens: int = 0
    """Left out by the filter, and so in no region."""
    rows: int = 0
    text_rows: int = 0
    owners: list[PromptShare] = []
    regions: list[Region] = []


def prompt(viewer: Viewer, selection: Selection) -> PromptReport:
    """The newest prefix of a main thread, preferring one with text."""
    newest = selection.traffic().filter(carried__isnull=False).order_by("-ts", "-id")
    main = newest.filter(thread="")
    blocked_by = viewer.capture_blocked_by(selection.tenant)
    choices = main.filter(carried__prompt__has_text=True), main, newest
    if (row := next(filter(None, (rows.first() for rows in choices)), None)) is None:
        return PromptReport(content_visible=viewer.reads_content, blocked_by=blocked_by)
    carried = Carried.objects.select_related("prompt", "toolbox").get(request=row)
    declared = [*carried.prompt.read_entries(), *carried.toolbox.read_entries()]
    sent = [entry for entry in declared if not entry.filtered]
    texts = DeclarationText.objects.in_bulk([entry.text_id for entry in sent if entry.text_id is not None])
    total = sum(entry.tokens for entry in sent)
    regions = [_region(entry, texts.get(entry.text_id), total, viewer) for entry in sent]
    return PromptReport(
        captured=True,
        content_visible=viewer.reads_content,
        blocked_by=viewer.capture_blocked_by(row.tenant_id),
        session=row.session_id,
        ts=row.ts,
        digest=f"{(carried.prompt.id ^ carried.toolbox.id) % 2**64:016x}",
        tokens=total,
        filtered_tokens=sum(entry.tokens for entry in declared) - total,
        rows=len(regions),
        text_rows=sum(region.has_text for region in regions),
        owners=_owners(regions, total),
        regions=regions,
    )


def _owner(entry: Entry) -> Owner:
    if entry.kind in ("system_prompt", "skill_listing"):
        return "your_prompt" if entry.yours else "agent_prompt"
    return "your_skills" if entry.kind == "skill" else "your_mcp" if entry.yours else "agent_tools"


def _title(text: str) -> str:
    return heading_of(text) or textwrap.shorten(text[:500].replace("<system-reminder>", ""), 40, placeholder="…")


def _region(entry: Entry, stored: DeclarationText | None, total: int, viewer: Viewer) -> Region:
    text = stored.text if stored and viewer.reads_content else ""
    return Region(
        kind=entry.kind,
        name=(_title(text) if entry.kind == "system_prompt" and text else entry.name),
        server=entry.server,
        owner=_owner(entry),
        tokens=entry.tokens,
        share=percent(entry.tokens, total),
        has_text=stored is not None,
        text=text,
        truncated=bool(stored and stored.truncated),
    )


def _owners(regions: list[Region], total: int) -> list[PromptShare]:
    tokens: dict[Owner, int] = {"your_mcp": 0, "your_skills": 0, "your_prompt": 0, "agent_tools": 0, "agent_prompt": 0}
    for region in regions:
        tokens[region.owner] += region.tokens
    return [
        PromptShare(owner=owner, yours=owner.startswith("your"), tokens=count, share=percent(count, total))
        for owner, count in tokens.items()
    ]
