"""Each `BudgetWatch` here is a worker, or the same one after a restart."""

from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from dashboard.capture.writer import write
from proxy.errors import Refused
from tenants import mail
from tenants.budgets import services, watch
from tenants.budgets.standings import month_after, start_of
from tenants.models import Tenant
from tenants.services import teams
from tenants.services.spend import this_month
from tests.support.outcomes import outcome

pytestmark = pytest.mark.django_db(transaction=True, databases="__all__")


class Company:
    def __init__(self, monkeypatch):
        self.boss = Tenant.objects.create_superuser("boss@example.com")
        self.ada = Tenant.objects.create_account("ada@example.com", password_hash="")
        self.workers, self.mails, self._patch = [watch.BudgetWatch(), watch.BudgetWatch()], [], monkeypatch
        self.mend_mail()

    def mend_mail(self):
        self._patch.setattr(mail, "send", lambda to, subject, body: self.mails.append((to, subject.split(" is ")[1])))

    def budget(self, requests, *, hard=False, holder=None):
        """Enough for that many requests."""
        terms = services.Terms(limit_usd=requests * outcome().money.cost_usd, hard=hard)
        services.set_budget(self.boss, holder or self.ada, terms)

    def spend(self, requests, **fields):
        write([outcome(tenant_id=self.ada.pk, **fields) for _ in range(requests)])

    def go_to(self, moment):
        self._patch.setattr(timezone, "now", lambda: moment)
        self._patch.setattr(watch, "time", type("Time", (), {"time": moment.timestamp}))

    def news(self):
        """The mails of one round, in which every worker reads before any sends."""
        self.mails.clear()
        for step in (watch.BudgetWatch.refresh, watch.BudgetWatch.send_mail):
            for worker in self.workers:
                step(worker)
        return [what for _, what in self.mails]

    @property
    def is_stopped(self):
        return bool(self.workers[0].why_stopped(self.ada.pk))


@pytest.fixture
def company(monkeypatch):
    yield (made := Company(monkeypatch))
    for worker in made.workers:
        worker.close()


def failing(error):
    def fail(*_):
        raise error

    return fail


def test_each_threshold_is_mailed_once_and_again_only_when_it_is_reached_anew(company):
    company.budget(10)
    company.spend(7)
    company.spend(5, rates=None)
    assert company.news() == []
    company.spend(1)
    assert (company.news(), company.news()) == (["80% used"], [])
    company.spend(2)
    assert company.news() == ["used up"]
    company.workers.append(watch.BudgetWatch())
    assert company.news() == []

    company.budget(11)
    assert company.news() == []
    company.spend(1)
    assert company.news() == ["used up"]
    company.budget(20)
    company.spend(9)
    assert (company.news(), company.mails[0][0]) == (["used up"], ["ada@example.com"])
    company.budget(20, hard=True)
    assert (company.news(), company.mails[0][0]) == (["used up"], ["ada@example.com", "boss@example.com"])


def test_a_mail_that_could_not_be_sent_is_sent_later(company, monkeypatch):
    teams.move(None, company.ada, team := teams.get_or_create(None, "No lead"))
    company.budget(10, holder=team)
    company.spend(9)
    monkeypatch.setattr(mail, "send", failing(Refused(503, "mail", "down")))
    company.news()
    company.mend_mail()
    assert company.news() == []
    company.go_to(timezone.now() + timedelta(seconds=31))
    assert (company.news(), company.mails[0][0], company.news()) == (["90% used"], ["boss@example.com"], [])


def test_a_stop_outlasts_the_databases_but_not_the_month(company, monkeypatch):
    company.budget(1, hard=True)
    company.spend(1)
    assert (company.news(), company.is_stopped) == (["used up"], True)
    next_month = start_of(month_after(this_month()))
    with monkeypatch.context() as outage:
        for reader in ("spent_in", "all_budgets"):
            outage.setattr(watch, reader, failing(OperationalError()))
            assert (company.news(), company.is_stopped) == ([], True)
        company.go_to(timezone.now() + timedelta(seconds=next_month - timezone.now().timestamp() + 1))
        assert (company.news(), company.is_stopped) == ([], False)

    assert (company.news(), company.is_stopped) == ([], False)
    company.spend(1, ts=int(next_month * 1000) + 500)
    assert (company.news(), company.is_stopped) == (["used up"], True)
