"""When each tool and skill was last called."""

from django.db.models import Max, Sum

from dashboard.filters import Selection
from dashboard.inventory.models import ToolUse
from dashboard.reports.totals import Report


class LastUse(Report):
    name: str
    skill: str
    """The skill that the call loaded, if any."""
    calls: int
    last_ts: int


class LastUsed(Report):
    tools: list[LastUse]


def last_used(selection: Selection) -> LastUsed:
    """Over all that is retained, whatever the range and the filters. Newest first."""
    rows = ToolUse.objects.filter(selection.of_tenant).values_list("name", "skill")
    found = rows.annotate(total=Sum("calls"), last=Max("ts")).order_by("-last", "name", "skill")
    return LastUsed(tools=[LastUse(name=name, skill=skill, calls=n, last_ts=ts) for name, skill, n, ts in found])
