from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class TenantsConfig(AppConfig):
    name = "tenants"

    def ready(self) -> None:
        if settings.HOSTED.upstreams and settings.SIGN_ON.oidc_issuer:
            import_module("tenants.signon.checks")
