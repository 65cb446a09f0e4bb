from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.urls import reverse

from tenants.models import Code, Tenant
from tenants.services import audit, codes


class Command(BaseCommand):
    help = "Prints a code that signs an account in, for when mail cannot reach it."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *, email: str, **options: Any) -> None:
        if not (account := Tenant.objects.filter(email=email.lower(), disabled=False).first()):
            raise CommandError(f"no enabled account has the address {email}")
        with audit.changing():
            digits = codes.issue(account.email, Code.Purpose.SIGN_IN)
            audit.record(None, account, "sign_in_code", after="printed on the server")
        self.stdout.write(f"Enter {digits} at {reverse('verify')} within {codes.VALID.seconds // 60} minutes.")
