"""An account's choices are keys of its YAML document, and their history is in the audit trail."""

from contextlib import AbstractContextManager

from dashboard.adapt.store import Change, Kind, Store
from tenants.models import AuditEntry, Service
from tenants.services import accounts, audit, configs
from tenants.traffic.tenancy import config_of

_FIELD = "adapt"
_LOCKED = {
    "compaction": "A manager has set this account's steps; ask them.",
    "cache": "You have opted out of keep-alive; change that in Settings.",
}


class HostedStore(Store):
    presets = ("off", "safe", "conservative", "codesafe", "economy")
    """Those that call a model are a manager's to give."""

    def __init__(self, tenant: str) -> None:
        super().__init__(tenant)
        self._owner = accounts.find(tenant)

    def locked(self) -> dict[Kind, str]:
        config = config_of(self._owner, Service.current().default_config)
        reasons: dict[Kind, object] = {"compaction": config.pipeline, "cache": self._owner.keepalive_opt_out}
        return {kind: _LOCKED[kind] for kind, applies in reasons.items() if applies}

    def changing(self) -> AbstractContextManager[object]:
        return audit.changing()

    def choose(self, *, preset: str | None = None, strategy: str | None = None) -> None:
        self._owner.refresh_from_db()
        accounts.adopt_config(
            self._owner, configs.with_choices(self._owner.config_yaml, preset=preset, strategy=strategy)
        )

    def note(self, change: Change) -> None:
        audit.record(self._owner, self._owner, _FIELD, after=change.model_dump_json())

    def changes(self) -> list[Change]:
        entries = AuditEntry.objects.filter(target=self._owner.pk, field=_FIELD)[:30]
        return [Change.model_validate_json(entry.after) for entry in entries][::-1]
