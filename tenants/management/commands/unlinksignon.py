from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from tenants.models import Tenant
from tenants.signon import accounts


class Command(BaseCommand):
    help = "Frees an account from its user at the identity provider, for when that user was made anew."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *, email: str, **options: Any) -> None:
        if not (account := Tenant.objects.filter(email=email.lower()).first()):
            raise CommandError(f"no account has the address {email}")
        if account.subject:
            accounts.unlink(account)
        self.stdout.write(f"Whoever next signs on as {account.email} gets that account.")
