"""Anyone with an account sends feedback, and managers read it."""

from typing import Any

from ninja import Body, Router, Status

from dashboard.access import Scope
from tenants.api.documents import Document, Instant
from tenants.models import Feedback
from tenants.services import feedback
from tenants.services.fields import checked
from tenants.viewer import AccountRequest

router = Router(tags=["feedback"])

_NEWEST_FEEDBACK = 500


class Stored(Document):
    id: int


class FeedbackDocument(Document):
    id: int
    tenant_id: str
    email: str
    agent: str
    scores: dict[str, int]
    comment: str
    created_at: Instant
    mailed_at: Instant


class AllFeedback(Document):
    submissions: list[FeedbackDocument]
    questions: dict[str, str] = feedback.QUESTIONS
    agents: dict[str, str] = feedback.AGENTS
    summary: dict[str, Any]


@router.post("/feedback", auth=Scope.TENANT, response={201: Stored})
def submit_feedback(request: AccountRequest, given: Body[dict[str, Any]]) -> Status[Stored]:
    """Takes `agent`, `scores` and `comment`; 422 names the rule that they break."""
    stored = feedback.submit(request.auth.owner, checked(feedback.Submission, given, status=422))
    return Status(201, Stored(id=stored.pk))


@router.get("/feedback", auth=Scope.MANAGER, response=AllFeedback)
def get_feedback(request: AccountRequest, tenant: str = "") -> AllFeedback:
    """The newest submissions, and a summary of them all."""
    chosen = request.auth.tenant_in_view(tenant.replace("\0", "?"))
    rows = list(Feedback.objects.filter(**{"tenant_id": chosen} if chosen else {}))
    newest = [FeedbackDocument.model_validate(row) for row in rows[:_NEWEST_FEEDBACK]]
    return AllFeedback(submissions=newest, summary=feedback.summary(rows))
