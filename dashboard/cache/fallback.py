"""Whether keeping an account's cache warm keeps losing money, so that `adaptive` should stop."""

from collections import defaultdict

from dashboard.models import Request

_TRIAL_SECONDS, _TRIAL_ROWS = 30 * 86400, 5000
_TRIAL_SESSIONS, _TOLERATED_LOSS = 10, 0.03
"""Most sessions lose a little and a few gain much, so a short or slight run of losses proves nothing."""


def keeps_losing(tenant: str, now: float) -> bool:
    """Judged by what was booked, so it also catches what no model foresees. It ends as the losses grow old."""
    recent = Request.objects.filter(tenant_id=tenant, ts__gt=(now - _TRIAL_SECONDS) * 1000, ts__lt=now * 1000)
    rows = recent.order_by("-ts").values_list("session_key", "kind", "cost_usd", "keepalive_saved_usd")
    spent, net = defaultdict[int, float](float), defaultdict[int, float](float)
    for session, kind, cost, saved in rows[:_TRIAL_ROWS]:
        spent[session] += cost or 0.0
        if gain := -(cost or 0.0) if kind == "ping" else saved:
            net[session] += gain
    return len(net) >= _TRIAL_SESSIONS and -sum(net.values()) > _TOLERATED_LOSS * sum(spent[each] for each in net)
