"""Routes of the Strategy campaigns tab."""

from dataclasses import replace
from typing import Literal

from django.http import Http404
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from ninja.errors import HttpError
from pydantic import BaseModel

from dashboard.access import Scope
from dashboard.cache.history import read_history
from dashboard.filters import Instant as GivenInstant
from dashboard.filters import Selection, Text
from proxy.clock import Clock
from tenants.api.documents import Document, Done, Instant
from tenants.services.fields import Input
from tenants.strategies import campaigns, results
from tenants.strategies.models import Campaign
from tenants.strategies.rules import Name
from tenants.strategies.suggestions import LaterDays, PolicyName, Suggestion, granting_an_hour, score, suggest
from tenants.viewer import AccountRequest

router = Router(tags=["strategy campaigns"], auth=Scope.MANAGER)
clock = Clock()


class Choosing(BaseModel):
    baseline: PolicyName = "fixed-5m"
    tenant: Text = "*"
    enforceable_only: bool = False
    """Pick only among the baseline and the policies that a campaign can switch on."""

    def selection(self, request: AccountRequest, since: int, until: int) -> Selection:
        return Selection(tenant=request.auth.tenant_in_view(self.tenant), since=since or None, until=until or None)

    def picks(self, selection: Selection) -> Suggestion:
        found = suggest(read_history(selection), self.baseline, clock.now(), enforceable_only=self.enforceable_only)
        return campaigns.with_skip_reasons(found, granting_an_hour())


class SuggestQuery(Choosing):
    since: GivenInstant = 0
    until: GivenInstant = 0


class HoldoutQuery(Choosing):
    train_since: GivenInstant = 0
    train_until: GivenInstant
    test_since: GivenInstant
    test_until: GivenInstant = 0


class NewCampaign(Input, SuggestQuery):
    name: Name
    source: Literal["live", "upload"] = "live"
    suggest: Suggestion | None = None
    """For `upload`: an answer of /kvcache/suggest."""
    refuse_empty: bool = False
    """Answer 409, and record nothing, if it would make no strategy."""


class CampaignDocument(Document):
    id: str
    name: str
    source: str
    baseline: str
    history_days: float | None
    activated_at: Instant
    archived_at: Instant


class Campaigns(Document):
    campaigns: list[CampaignDocument]


class CampaignResult(CampaignDocument):
    cells: list[results.CellResult]
    tenants: list[results.TenantResult]
    total_predicted_usd: float
    """For the activated hours, over `history_days`."""
    total_real_net_usd: float
    """For the same hours, since activation."""


class TenantHours(results.TenantResult):
    cells: list[results.CellResult]


def _result(campaign: Campaign) -> CampaignResult:
    cells = results.cell_results(campaign)
    tenants = results.tenant_results(cells)
    return CampaignResult(
        **CampaignDocument.model_validate(campaign).model_dump(),
        cells=cells,
        tenants=tenants,
        total_predicted_usd=sum(each.predicted_usd for each in tenants),
        total_real_net_usd=sum(each.real_net_usd for each in tenants),
    )


@router.get("/kvcache/suggest", response=Suggestion)
def get_suggestion(request: AccountRequest, query: Query[SuggestQuery]) -> Suggestion:
    """The cheapest policy for each account and hour of the day. Fitted to this history, so it flatters."""
    return query.picks(query.selection(request, query.since, query.until))


@router.get("/kvcache/suggest/holdout", response=LaterDays)
def get_holdout(request: AccountRequest, query: Query[HoldoutQuery]) -> LaterDays:
    """Picks on one period, and scores the picks on a later one."""
    if not query.train_since < query.train_until <= query.test_since < (query.test_until or query.test_since + 1):
        raise HttpError(400, "the periods must be in order: train_since < train_until <= test_since < test_until")
    training = query.selection(request, query.train_since, query.train_until)
    unseen = read_history(replace(training, since=query.test_since, until=query.test_until or None))
    picks = query.picks(training)
    if query.enforceable_only:
        picks.cells = [pick for pick in picks.cells if not pick.skip_reason]
    return score(picks, unseen, clock.now())


@router.get("/keepalive/campaigns", response=Campaigns)
def get_campaigns(request: AccountRequest) -> Campaigns:
    return Campaigns(campaigns=[CampaignDocument.model_validate(each) for each in Campaign.objects.all()])


@router.post("/keepalive/campaigns", response={201: CampaignResult})
def create_campaign(request: AccountRequest, given: NewCampaign) -> Status[CampaignResult]:
    if (given.source == "upload") != (given.suggest is not None):
        raise HttpError(400, "source upload needs suggest, and source live takes none")
    suggestion = given.suggest or given.picks(given.selection(request, given.since, given.until))
    made = campaigns.activate(request.auth.owner, given.name, given.source, suggestion, refuse_empty=given.refuse_empty)
    return Status(201, _result(made))


@router.get("/keepalive/campaigns/{id}", response=CampaignResult)
def get_campaign(request: AccountRequest, id: Text) -> CampaignResult:
    return _result(get_object_or_404(Campaign, pk=id))


@router.get("/keepalive/campaigns/{id}/tenants/{tenant}", response=TenantHours)
def get_campaign_tenant(request: AccountRequest, id: Text, tenant: Text) -> TenantHours:
    cells = [cell for cell in results.cell_results(get_object_or_404(Campaign, pk=id)) if cell.tenant_id == tenant]
    if not cells:
        raise Http404
    return TenantHours(**results.tenant_results(cells)[0].model_dump(), cells=cells)


@router.delete("/keepalive/campaigns/{id}", response=Done)
def archive_campaign(request: AccountRequest, id: Text) -> Done:
    """Its strategies keep running."""
    campaigns.archive(request.auth.owner, id)
    return Done(status="archived")
