"""The service's mail, and two backends for Django to send it with."""

import logging
import smtplib
import ssl
from collections.abc import Sequence
from email.utils import make_msgid, parseaddr
from pathlib import Path

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends import smtp
from django.core.mail.backends.base import BaseEmailBackend

from dashboard import health
from proxy.errors import Refused
from proxy.private_files import create_private
from proxy.relay.network import ssl_context

log = logging.getLogger(__name__)
_IMPLICIT_TLS_PORT = 465
_TIMEOUT_S = 10


def require_mail() -> None:
    if not (settings.MAIL.cg_smtp_host or settings.MAIL.cg_mail_dev_sink):
        raise Refused(503, "mail", "This service cannot send mail. Its operator must set CG_SMTP_HOST.")


def send(to: Sequence[str], subject: str, body: str) -> None:
    require_mail()
    # Django would look this machine's name up in DNS, which can take seconds.
    message_id = make_msgid(domain=parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2] or "localhost")
    try:
        EmailMessage(subject, body, to=to, headers={"Message-ID": message_id}).send()
    except (smtplib.SMTPRecipientsRefused, ValueError):
        raise Refused(400, "mail", "The mail server does not accept that address.") from None
    except OSError as error:
        log.warning("Mail could not be sent: %s: %s", type(error).__name__, error)
        health.degraded("mail", "Mail cannot be sent, so nobody can register or sign in. Traffic is not affected.")
        raise Refused(503, "mail", "The mail could not be sent. Try again later.") from None
    health.working("mail")


class SmtpBackend(smtp.EmailBackend):
    """Django's own backend demands STARTTLS or ignores it. This one uses it when offered, and then it must succeed."""

    def open(self) -> bool:
        if self.connection:
            return False
        options = settings.MAIL
        context = ssl._create_unverified_context() if options.cg_smtp_insecure else ssl_context()
        server = options.cg_smtp_host, options.cg_smtp_port, options.cg_smtp_helo or None
        if options.cg_smtp_port == _IMPLICIT_TLS_PORT:
            self.connection = smtplib.SMTP_SSL(*server, timeout=_TIMEOUT_S, context=context)
        else:
            self.connection = smtplib.SMTP(*server, timeout=_TIMEOUT_S)
            self.connection.ehlo()
            if self.connection.has_extn("starttls"):
                self.connection.starttls(context=context)
        if options.cg_smtp_user and options.cg_smtp_password:
            if not (isinstance(self.connection.sock, ssl.SSLSocket) or options.cg_smtp_insecure):
                raise smtplib.SMTPException("the server offers no TLS, so the password was not sent")
            self.connection.login(options.cg_smtp_user, options.cg_smtp_password.get_secret_value())
        return True


class SinkBackend(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            text = f"To: {', '.join(message.to)}\nSubject: {message.subject}\n\n{message.body}\n"
            if (sink := settings.MAIL.cg_mail_dev_sink) == "log":
                log.warning("Mail for the development sink:\n%s", text)
                continue
            create_private(path := Path(sink).expanduser())
            with path.open("a", encoding="utf-8") as file:
                file.write(text)
        return len(email_messages)
