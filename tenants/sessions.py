"""Django's database sessions, stored under a hash of the cookie and listed by account."""

from datetime import timedelta
from typing import Any, cast

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends import db
from django.utils import timezone

from tenants.models import BrowserSession, Tenant, digest

_NOTE_EVERY = timedelta(minutes=1)


def stored_key(cookie: str | None) -> str:
    return digest(cookie or "")[:40]


class SessionStore(db.SessionStore):
    @classmethod
    def get_model_class(cls) -> type[BrowserSession]:
        return BrowserSession

    def _get_session_from_db(self) -> BrowserSession | None:
        now, rows = timezone.now(), BrowserSession.objects.filter(pk=stored_key(self.session_key))
        row = rows.filter(expire_date__gt=now).first()
        if row is None:
            self._session_key = None
        elif now - row.last_seen_at > _NOTE_EVERY:
            rows.update(last_seen_at=now)
            Tenant.objects.filter(pk=row.tenant_id).update(last_seen_at=now)
        return row

    def exists(self, session_key: str) -> bool:
        return super().exists(stored_key(session_key))

    def create_model_instance(self, data: dict[str, Any]) -> BrowserSession:
        row = cast(BrowserSession, super().create_model_instance(data))
        row.session_key, row.tenant_id = stored_key(row.session_key), data.get(SESSION_KEY)
        row.ip, row.user_agent = data.get("ip", ""), data.get("user_agent", "")
        row.created_at = data.get("created_at", row.created_at)
        return row

    def delete(self, session_key: str | None = None) -> None:
        BrowserSession.objects.filter(pk=stored_key(session_key or self.session_key)).delete()
