"""What a running service cannot show quickly: the passing of time, another worker, a bad file, a broken part."""

import socketserver
import threading
from contextlib import closing
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from dashboard import health
from proxy.choices import resolve
from proxy.errors import BadOption, Refused
from tenants import mail
from tenants.limits import Counters
from tenants.models import Code, Tenant, digest
from tenants.options import HostedOptions, MailOptions
from tenants.services import accounts, codes, configs, tokens
from tenants.traffic.directory import Directory
from tenants.upstreams import Upstreams

database = pytest.mark.django_db(transaction=True, databases="__all__")
MAIN = "name: main, dialect: anthropic, base_url: 'http://127.0.0.1:9'"


@pytest.fixture(autouse=True)
def _healthy_afterwards():
    yield
    for part in health.troubles():
        health.working(part)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("", "at least 1"),
        (f"{{{MAIN}}}, {{{MAIN}}}", "two upstreams are named 'main'"),
        (f"{{{MAIN}, colour: red}}", "colour: unknown key"),
        ("{name: a, dialect: gemini, base_url: 'http://127.0.0.1:9'}", "dialect"),
        ("{name: a, dialect: openai, base_url: 'http://me:secret@127.0.0.1:9'}", "no user"),
        (f"{{{MAIN}, key_env: UNSET}}", "is not set"),
        (f"{{{MAIN}, key_env: KEY}}", "anyone could register"),
    ],
)
def test_a_bad_file_of_upstreams_is_refused_with_its_cause(tmp_path, entries, cause):
    (path := tmp_path / "upstreams.yaml").write_text(f"upstreams: [{entries}]")
    with pytest.raises(BadOption, match=cause):
        Upstreams(HostedOptions(upstreams=path), {"KEY": "a key"})


def test_a_stored_document_that_no_longer_builds_changes_no_traffic():
    assert configs.in_force("pipeline: [a_removed_component]", "preset: economy").steps == ()


@database
def test_a_code_dies_when_it_is_replaced_or_five_minutes_old():
    first, second = (codes.issue("a@example.com", Code.Purpose.SIGN_IN) for _ in range(2))
    assert timedelta(minutes=4) < Code.objects.get().expires_at - timezone.now() <= timedelta(minutes=5)
    if first != second:
        with pytest.raises(Refused):
            codes.redeem("a@example.com", Code.Purpose.SIGN_IN, first)
    Code.objects.update(expires_at=timezone.now())
    with pytest.raises(Refused):
        codes.redeem("a@example.com", Code.Purpose.SIGN_IN, second)


@database
def test_another_worker_learns_of_changes_and_forgets_a_token_that_was_idle_for_a_minute(settings):
    owner, now = Tenant.objects.create_account("a@example.com", password_hash="!"), [0]
    kept, lost = tokens.issue(owner, owner), tokens.issue(owner, owner)
    with closing(Directory(lambda tenant: True, lambda: now[0])) as worker:
        before = [async_to_sync(worker.look_up)(digest(token)).choices for token in (kept, lost)]
        tokens.revoke(owner, owner, lost[8:16])
        accounts.adopt_config(owner, "preset: safe")
        worker.catch_up()
        now[0] = 59
        after = resolve(settings.CHOICES, worker.recent(digest(kept)).choices)
        assert (after.config.preset, worker.recent(digest(lost))) == ("safe", None)
        assert (before[1].may_ping(), after.may_ping(), after.may_use_cheap_model) == (False, True, False)
        now[0] = 120
        assert worker.recent(digest(kept)) is None


def test_limits_hold_within_the_process_while_the_cache_is_down(settings):
    settings.CACHES = {
        "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": "redis://127.0.0.1:9"}
    }
    counters = Counters()
    assert [counters.count("a")[0] for _ in range(3)] == [1, 2, 3]
    slot = counters.take_slot("a", 1)
    assert counters.take_slot("a", 1) is None
    counters.free(slot)
    assert counters.take_slot("a", 1) == slot
    assert "redis" in health.troubles()


class MailServer(socketserver.StreamRequestHandler):
    """Takes any mail. It may offer STARTTLS, which it then fails."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            self.server.heard.append(line)
            replies = {b"EHLO": self.server.greeting, b"STAR": b"454 no", b"DATA": b"354 go on", b"QUIT": b"221 bye"}
            self.wfile.write(replies.get(line[:4].upper(), b"250 ok") + b"\r\n")
            if line[:4].upper() == b"DATA":
                self.server.heard += iter(self.rfile.readline, b".\r\n")
                self.wfile.write(b"250 taken\r\n")


@pytest.mark.parametrize(
    ("greeting", "login", "delivered"),
    [
        (b"250 hello", {}, True),
        (b"250-hello\r\n250 STARTTLS", {}, False),
        (b"250-hello\r\n250 AUTH PLAIN", {"cg_smtp_user": "me", "cg_smtp_password": "secret"}, False),
    ],
)
def test_mail_goes_in_the_clear_only_where_no_tls_is_offered_and_no_password_needed(
    settings, greeting, login, delivered
):
    with socketserver.TCPServer(("127.0.0.1", 0), MailServer) as server:
        server.greeting, server.heard = greeting, []
        threading.Thread(target=server.handle_request, daemon=True).start()
        settings.EMAIL_BACKEND = "tenants.mail.SmtpBackend"
        settings.MAIL = MailOptions(
            cg_smtp_host="127.0.0.1", cg_smtp_port=server.server_address[1], cg_smtp_helo="guru", **login
        )
        if delivered:
            mail.send(["a@example.com"], "Hello", "The body")
        else:
            with pytest.raises(Refused, match="could not be sent"):
                mail.send(["a@example.com"], "Hello", "The body")
    heard = b"".join(server.heard)
    assert (b"The body" in heard, b"AUTH" in heard, "mail" in health.troubles()) == (delivered, False, not delivered)


def test_the_documented_set_up_passes_djangos_deployment_checks(service):
    env, service.env = service.env, service.env | {"PUBLIC_URL": "https://guru.example.com"}
    try:
        checked = service.run("context-guru", "check", "--deploy", "--fail-level", "WARNING")
    finally:
        service.env = env
    assert "no issues (0 silenced)" in checked.stdout, checked.stderr
