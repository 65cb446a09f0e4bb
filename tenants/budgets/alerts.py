"""The mails at 80% and 100%. Every worker looks for them, and a claim in the database lets one send each."""

import logging
from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from proxy.errors import Refused
from tenants import mail
from tenants.budgets import wording
from tenants.budgets.models import Budget
from tenants.budgets.standings import USED_UP, Standing
from tenants.models import Role, Tenant

log = logging.getLogger(__name__)

_CLAIM = timedelta(minutes=5)
"""After this the mail of a worker that died is sent by another."""
_WHILE_MAIL_IS_DOWN, _AFTER_A_REFUSED_ADDRESS = timedelta(seconds=30), timedelta(hours=1)


def mail_what_is_due(standings: Iterable[Standing]) -> None:
    for standing in standings:
        budget = standing.budget
        mailed = budget.mailed_percent if budget.mailed_month == standing.month else 0
        if standing.threshold > mailed and budget.mail_after <= timezone.now():
            _mail_once(standing)


def _mail_once(standing: Standing) -> None:
    """The standing may be seconds old, so the claim holds only if the budget is still as it was read."""
    budget = standing.budget
    row = Budget.objects.filter(pk=budget.pk)
    same_terms = row.filter(limit_usd=budget.limit_usd, hard=budget.hard)
    if not same_terms.filter(mail_after=budget.mail_after).update(mail_after=timezone.now() + _CLAIM):
        return
    wait = timedelta()
    try:
        mail.send(_recipients(standing), wording.state(standing, str(budget)), _body(standing))
        same_terms.update(mailed_month=standing.month, mailed_percent=standing.threshold)
    except Refused as refusal:
        log.debug("A budget's mail will be tried again: %s", refusal)
        wait = _AFTER_A_REFUSED_ADDRESS if refusal.status == 400 else _WHILE_MAIL_IS_DOWN
    row.update(mail_after=timezone.now() + wait)


def _recipients(standing: Standing) -> list[str]:
    """The managers hear of what only they can mend, or nobody else would hear of, and not of every engineer's 80%."""
    budget, enabled = standing.budget, Tenant.objects.filter(disabled=False)
    told = enabled.filter(team=budget.team, role=Role.LEAD) if budget.team_id else enabled.filter(budget=budget)
    if not told.exists() or (standing.threshold == USED_UP and (budget.hard or budget.team_id)):
        told |= enabled.filter(role=Role.MANAGER)
    return list(told.values_list("email", flat=True))


def _body(standing: Standing) -> str:
    lines = [
        f"{wording.state(standing, str(standing.budget))}: {wording.dollars(standing)}.",
        wording.consequence(standing),
    ]
    if standing.unpriced_requests:
        lines.append(f"Requests with no known price are not counted: {standing.unpriced_requests:,} so far.")
    if url := settings.DEPLOYMENT.public_url:
        lines.append(f"\nSee where it went: {url}/dashboard/")
    return "\n".join(lines) + "\n"
