"""A signed-in user's own account."""

from typing import Annotated, Any, Literal

from django.conf import settings
from django.utils import timezone
from ninja import Query, Router, Status
from pydantic import Field

from dashboard.access import Scope
from proxy.levers.registry import components
from proxy.presets import DEFAULT_PRESET, PRESETS
from tenants.api.documents import Document, Done, Instant, NewToken, OneTenant, OwnAccount, own_account, tenant_document
from tenants.credentials import provider_keys
from tenants.models import Service, Tenant
from tenants.options import LONGEST_TOKEN_DAYS
from tenants.services import accounts, audit, feedback, signin, tokens
from tenants.services.fields import Input, Label
from tenants.viewer import AccountRequest

router = Router(tags=["account"], auth=Scope.TENANT)


class Me(OwnAccount):
    base_url: str
    feedback_questions: dict[str, str] = feedback.QUESTIONS
    feedback_agents: dict[str, str] = feedback.AGENTS


class TokenRequest(Input):
    label: Label = ""
    expires_in_days: Annotated[int, Field(ge=1, le=LONGEST_TOKEN_DAYS)] | None = None
    """Left out, it lasts as long as the service allows."""
    scopes: list[Literal["accounts", "report"]] = []
    """They make it a manager's token for a script, which carries no traffic."""


def new_token(actor: Tenant, target: Tenant, given: TokenRequest | None) -> Status[NewToken]:
    given = given or TokenRequest()
    token = tokens.issue(actor, target, given.label, days=given.expires_in_days, scopes=given.scopes)
    return Status(201, NewToken(token=token))


class SessionDocument(Document):
    id: str
    label: str
    user_agent: str
    ip: str
    created_at: Instant
    last_seen_at: Instant
    expires_at: Instant
    current: bool


class Sessions(Document):
    sessions: list[SessionDocument]


class AuditDocument(Document):
    at: Instant
    actor: str
    actor_email: str
    via: str
    """The name and prefix of the token, if a script did it."""
    target: str
    target_email: str
    field: str
    before: str
    after: str


class Audit(Document):
    audit: list[AuditDocument]


class ChoicesInput(Document):
    upstreams: list[dict[str, str]]
    presets: list[str] = list(PRESETS)
    components: list[str]
    component_fields: dict[str, dict[str, Any]]
    """Each component's options, as JSON Schema."""
    recommended: str = DEFAULT_PRESET
    default_config: str
    compaction_model: bool = False
    """Whether `model.source: config` gives a model. It never does: that would spend the operator's key."""


@router.get("/me", response=Me)
def get_me(request: AccountRequest) -> Me:
    return Me(**dict(own_account(request.auth.owner)), base_url=request.auth.base_url)


@router.put("/me", response=OneTenant)
def put_me(request: AccountRequest, changes: accounts.Changes) -> OneTenant:
    owner = request.auth.owner
    return OneTenant(tenant=tenant_document(accounts.update(owner, owner, changes)))


@router.delete("/me/keepalive", response=OneTenant)
def opt_out_of_keepalive(request: AccountRequest) -> OneTenant:
    """No ping is sent for this account, whatever a manager sets. PUT /me undoes it."""
    return put_me(request, accounts.Changes(keepalive_opt_out=True))


@router.post("/me/tokens", response={201: NewToken})
def issue_token(request: AccountRequest, given: TokenRequest | None = None) -> Status[NewToken]:
    return new_token(request.auth.owner, request.auth.owner, given)


@router.delete("/me/tokens/{prefix}", response=Done)
def revoke_token(request: AccountRequest, prefix: str) -> Done:
    tokens.revoke(request.auth.owner, request.auth.owner, prefix)
    return Done()


@router.post("/me/agent-key", response=OneTenant)
def bind_agent_key(request: AccountRequest) -> OneTenant:
    """Binds the provider key in this request's Authorization or x-api-key header. Only its hash is kept."""
    tokens.bind_key(request.auth.owner, next(iter(provider_keys(request.headers)), ""))
    return OneTenant(tenant=tenant_document(request.auth.owner))


@router.delete("/me/agent-key", response=OneTenant)
def unbind_agent_keys(request: AccountRequest) -> OneTenant:
    tokens.unbind_keys(request.auth.owner, request.auth.owner)
    return OneTenant(tenant=tenant_document(request.auth.owner))


@router.get("/me/sessions", response=Sessions)
def get_sign_ins(request: AccountRequest) -> Sessions:
    """The browsers that are signed in."""
    rows = request.auth.owner.sessions.filter(expire_date__gt=timezone.now()).order_by("-last_seen_at")
    return Sessions(
        sessions=[
            SessionDocument.model_validate(
                vars(row)
                | {"id": row.public_id, "label": row.label, "expires_at": row.expire_date}
                | {"current": signin.is_current(request, row)}
            )
            for row in rows
        ]
    )


@router.delete("/me/sessions/{id}", response=Done)
def end_sign_in(request: AccountRequest, id: str) -> Done:
    signin.end_session(request.auth.owner, id)
    return Done()


@router.post("/me/password", response=Done)
def change_password(request: AccountRequest, given: signin.PasswordChange) -> Done:
    """Ends the account's other sessions."""
    signin.change_password(request, request.auth.owner, given)
    return Done()


@router.get("/me/audit", response=Audit)
def get_audit(request: AccountRequest, limit: Annotated[int, Query(ge=1, le=500)] = 200) -> Audit:
    """What was done to this account or by it, newest first."""
    return Audit(audit=[AuditDocument.model_validate(row) for row in audit.concerning(request.auth.owner)[:limit]])


@router.get("/options", response=ChoicesInput)
def get_options(request: AccountRequest) -> ChoicesInput:
    """What an account can choose from."""
    upstreams = settings.UPSTREAMS.by_provider
    return ChoicesInput(
        upstreams=[{"name": name, "dialect": dialect} for dialect, names in upstreams.items() for name in names],
        components=sorted(components()),
        component_fields={name: component.model_json_schema() for name, component in components().items()},
        default_config=Service.current().default_config,
    )
