import pytest

from contextguru.logs import TextFormatter
from tenants import mail
from tenants.models import Code
from tenants.services import codes


@pytest.mark.parametrize("purpose", Code.Purpose)
def test_a_code_can_be_read_when_the_log_stands_in_for_mail(purpose, monkeypatch):
    logged = []
    monkeypatch.setattr(mail, "send", lambda to, subject, body: logged.append(TextFormatter().scrub(body)))

    codes.send("ada@example.com", purpose, "493817")

    assert "493817" in logged[0]
