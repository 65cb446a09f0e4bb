"""The accounts database. No token, key, code or cookie is stored: only its hash.

A table that belongs to the account itself has a foreign key to it. One with a plain `tenant_id` column holds the
account's data, and a purge empties it.
"""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.hashers import make_password
from django.contrib.sessions.base_session import AbstractBaseSession
from django.db import models, transaction
from django.utils import timezone

from proxy.cachemodel.config import DEFAULT_STRATEGY
from proxy.presets import DEFAULT_PRESET
from tenants.signals import audited

LABEL_LENGTH = 100
EMAIL_LENGTH = 254
SUBJECT_LENGTH = 255
# Browsers, then systems. Each also names those that follow it, so the order matters.
_AGENT_SIGNS = (
    {"Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"},
    {"Android": "Android", "iPhone": "iOS", "Windows": "Windows", "Mac OS": "macOS", "Linux": "Linux"},
)


def digest(secret: str) -> str:
    """For secrets with too much entropy to guess, which need no salt or slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_tenant_id() -> str:
    return secrets.token_hex(8)


class Role(models.TextChoices):
    USER = "user"
    LEAD = "lead", "Team lead"
    MANAGER = "manager"


class Team(models.Model):
    name = models.CharField(max_length=LABEL_LENGTH, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class TenantManager(BaseUserManager["Tenant"]):
    def get_by_natural_key(self, username: str | None) -> "Tenant":
        return self.get(email=(username or "").lower())

    def create_superuser(self, email: str, password: str | None = None) -> "Tenant":
        return self.create_account(email.lower(), password_hash=make_password(password), role=Role.MANAGER)

    def create_account(
        self, email: str, *, password_hash: str, label: str = "", role: Role = Role.USER, by: "Tenant | None" = None
    ) -> "Tenant":
        upstreams = {f"up_{provider}": name for provider, name in settings.UPSTREAMS.defaults.items()}
        with AuditEntry.objects.changing():
            tenant = self.create(email=email, password=password_hash, label=label, role=role, **upstreams)
            AuditEntry.objects.record(by or tenant, tenant, "account", after=f"created as {role}")
        return tenant


class Tenant(AbstractBaseUser):
    id = models.CharField(primary_key=True, max_length=32, default=new_tenant_id, editable=False)
    email = models.EmailField(unique=True)
    label = models.CharField("name", max_length=LABEL_LENGTH, blank=True)
    role = models.CharField(max_length=16, choices=Role, default=Role.USER)
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="members")
    issuer = models.CharField(max_length=500, blank=True, editable=False, help_text="Its identity provider, if any.")
    subject = models.CharField(max_length=SUBJECT_LENGTH, blank=True, editable=False, help_text="Its user there.")
    disabled = models.BooleanField(default=False)
    disabled_reason = models.CharField(max_length=500, blank=True, help_text="The account's owner is told this.")
    up_anthropic = models.CharField("Anthropic upstream", max_length=64, blank=True)
    up_openai = models.CharField("OpenAI upstream", max_length=64, blank=True)
    up_bedrock = models.CharField("Bedrock upstream", max_length=64, blank=True)
    up_mantle = models.CharField("Bedrock Mantle upstream", max_length=64, blank=True)
    up_vertex = models.CharField("Vertex upstream", max_length=64, blank=True)
    up_foundry = models.CharField("Foundry upstream", max_length=64, blank=True)
    up_azure = models.CharField("Azure OpenAI upstream", max_length=64, blank=True)
    config_yaml = models.TextField(
        "configuration", blank=True, help_text="YAML. What it leaves out follows the service's default."
    )
    capture_content = models.BooleanField("consents to recording text", default=True)
    keepalive_opt_out = models.BooleanField("opted out of keep-alive", default=False)
    keepalive_subscription = models.BooleanField("allows pings on a subscription login", default=False)
    holdout = models.FloatField(default=0, help_text="The share of new sessions left untouched as a control, 0 to 1.")
    max_rows = models.PositiveIntegerField("row quota", default=0, help_text="Requests kept. 0 is the server's quota.")
    created_at = models.DateTimeField("created", default=timezone.now, editable=False)
    last_seen_at = models.DateTimeField("last seen", null=True, editable=False)

    objects: ClassVar[TenantManager] = TenantManager()

    acting_through = ""
    """For the audit trail: the script's token with which this request was made, if any."""

    USERNAME_FIELD = EMAIL_FIELD = "email"

    class Meta:
        verbose_name = "account"
        ordering = ["email"]
        constraints = [
            models.UniqueConstraint(
                fields=["issuer", "subject"], condition=~models.Q(subject=""), name="one_account_per_identity"
            )
        ]

    @property
    def is_manager(self) -> bool:
        return self.role == Role.MANAGER and not self.disabled

    @property
    def signs_on(self) -> bool:
        """Through the identity provider alone. A password would pass by its rules, and still work for a leaver."""
        return settings.SIGN_ON.oidc_only or bool(settings.SIGN_ON.oidc_issuer and self.subject)

    @property
    def team_name(self) -> str:
        return self.team.name if self.team else ""

    @property
    def led_team(self) -> Team | None:
        return self.team if self.role == Role.LEAD and not self.disabled else None

    # What Django's auth and admin ask of a user.
    @property
    def is_active(self) -> bool:  # type: ignore[override]
        return not self.disabled

    is_staff = is_superuser = is_manager

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return self.is_manager

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_manager


class Membership(models.Model):
    """The team that an account's figures count for, from one month in UTC until the account's next membership."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="memberships")
    since = models.BigIntegerField(help_text="The start of a month, in epoch milliseconds. 0 in the first.")
    team_name = models.CharField(max_length=LABEL_LENGTH, blank=True, help_text="It outlives a deleted team.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "since"], name="one_team_per_month")]

    def __str__(self) -> str:
        return f"membership of {self.team_name or 'no team'}"


class TokenQuerySet(models.QuerySet["Token"]):
    def working(self) -> "TokenQuerySet":
        return self.filter(revoked_at=None).exclude(expires_at__lte=timezone.now())

    def for_agents(self) -> "TokenQuerySet":
        return self.filter(scope_names="")


class Token(models.Model):
    """An agent's or, with scopes, a manager's script's. Neither can do the other's work."""

    class Scope(models.TextChoices):
        ACCOUNTS = "accounts", "Create, change, disable and list accounts"
        REPORT = "report", "Read the monthly report"

    digest = models.CharField(max_length=64, unique=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="tokens")
    prefix = models.CharField(max_length=8)
    label = models.CharField(max_length=LABEL_LENGTH, blank=True)
    created_at = models.DateTimeField("created", default=timezone.now)
    last_used_at = models.DateTimeField("last used", null=True)
    revoked_at = models.DateTimeField("revoked", null=True)
    expires_at = models.DateTimeField("expires", null=True)
    scope_names = models.CharField("scopes", max_length=200, blank=True, help_text="With spaces between them.")

    objects = TokenQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.prefix

    @property
    def scopes(self) -> list[str]:
        return self.scope_names.split()

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class DeviceLogin(models.Model):
    """A `context-guru login` that is under way."""

    device_digest = models.CharField(max_length=64, unique=True)
    user_digest = models.CharField(max_length=64, unique=True)
    machine = models.CharField(max_length=64)
    ip = models.CharField(max_length=64)
    expires_at = models.DateTimeField()
    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True, related_name="+", help_text="Who answered.")
    is_confirmed = models.BooleanField(default=False)
    token_days = models.PositiveIntegerField(null=True)

    def __str__(self) -> str:
        return f"login on {self.machine}"


class AgentKey(models.Model):
    """A provider key that stands for an account, for agents that cannot add a header."""

    digest = models.CharField(max_length=64, unique=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="agent_keys")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"agent key {self.pk}"


class BrowserSession(AbstractBaseSession):
    """Its key is a hash of the cookie."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True, related_name="sessions")
    user_agent = models.CharField(max_length=300, blank=True)
    ip = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    last_seen_at = models.DateTimeField(default=timezone.now)

    @property
    def public_id(self) -> str:
        return digest(self.pk)[:16]

    @property
    def label(self) -> str:
        """Such as "Firefox on Linux"."""
        found = (next((name for sign, name in signs.items() if sign in self.user_agent), "") for signs in _AGENT_SIGNS)
        return " on ".join(filter(None, found)) or self.user_agent.partition("/")[0] or "Unknown"


class Code(models.Model):
    """A mailed code. A registration waits here, so that nobody holds an address by merely claiming it."""

    class Purpose(models.TextChoices):
        REGISTER = "register"
        SIGN_IN = "sign_in"
        RESET = "reset"

    email = models.EmailField()
    purpose = models.CharField(max_length=16, choices=Purpose)
    digest = models.CharField(max_length=64)
    expires_at = models.DateTimeField()
    attempts = models.PositiveSmallIntegerField(default=0)
    password_hash = models.CharField(max_length=128, blank=True)
    label = models.CharField(max_length=LABEL_LENGTH, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["email", "purpose"], name="one_code_per_purpose")]

    def __str__(self) -> str:
        return f"{self.purpose} code"


class AuditTrail(models.Manager["AuditEntry"]):
    @contextmanager
    def changing(self) -> Iterator["Service"]:
        """One change at a time, across workers: rules about several accounts hold, and entries commit in order."""
        with transaction.atomic():
            service, _ = Service.objects.select_for_update().get_or_create(pk=1)
            yield service
            transaction.on_commit(lambda: audited.send_robust(AuditEntry))

    def record(
        self, actor: Tenant | None, target: Tenant | None, field: str, before: object = "", after: object = ""
    ) -> None:
        """Call it within `changing`. No actor is the server's shell, and no target the whole service."""
        self.create(
            actor=actor.pk if actor else "",
            actor_email=actor.email if actor else "",
            via=actor.acting_through if actor else "",
            target=target.pk if target else "",
            target_email=target.email if target else "",
            field=field,
            before=before if isinstance(before, str) else json.dumps(before),
            after=after if isinstance(after, str) else json.dumps(after),
        )


class AuditEntry(models.Model):
    """It has no foreign keys, because it outlives the accounts that it names."""

    at = models.DateTimeField("time", default=timezone.now, db_index=True)
    actor = models.CharField(max_length=32, blank=True, db_index=True, help_text="Empty for the server's shell.")
    actor_email = models.EmailField("by", blank=True)
    via = models.CharField("with the token", max_length=LABEL_LENGTH + 20, blank=True, help_text="A script's.")
    target = models.CharField(max_length=32, blank=True, db_index=True, help_text="Empty for the whole service.")
    target_email = models.EmailField("account", blank=True)
    field = models.CharField(max_length=64)
    before = models.TextField(blank=True)
    after = models.TextField(blank=True)

    objects = AuditTrail()

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.field} of {self.target_email or 'the service'}"


class Service(models.Model):
    """One row: what managers set for everyone."""

    default_config = models.TextField(default=f"preset: {DEFAULT_PRESET}\ncache:\n  strategy: {DEFAULT_STRATEGY}\n")

    def __str__(self) -> str:
        return "service"

    @classmethod
    def current(cls) -> "Service":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class MonthlySpend(models.Model):
    """Kept apart from the requests, so that retention cannot shrink it."""

    tenant_id = models.CharField(max_length=32)
    month = models.DateField(help_text="Its first day, in UTC.")
    requests = models.BigIntegerField(default=0)
    unpriced_requests = models.BigIntegerField(default=0)
    spent_usd = models.FloatField(default=0)
    saved_usd = models.FloatField(default=0)

    class Meta:
        verbose_name_plural = "monthly spend"
        constraints = [models.UniqueConstraint(fields=["tenant_id", "month"], name="one_total_per_month")]

    def __str__(self) -> str:
        return f"{self.tenant_id} in {self.month:%Y-%m}"


class Feedback(models.Model):
    tenant_id = models.CharField(max_length=32, db_index=True)
    email = models.EmailField()
    agent = models.CharField(max_length=32)
    scores = models.JSONField()
    comment = models.TextField()
    created_at = models.DateTimeField("sent", default=timezone.now)
    mailed_at = models.DateTimeField("mailed", null=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "feedback"

    def __str__(self) -> str:
        return f"feedback from {self.email}"
