"""The dashboard's API through Django's test client."""

import csv
import io

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

from dashboard.access import Viewer

metrics_db = pytest.mark.django_db(databases=["metrics"])
STRANGER = {"REMOTE_ADDR": "203.0.113.9"}


def fetch(path, params=None, **extra):
    return Client().get(f"/api/{path}", params, **extra)


def get(path, extra=None, **params):
    """The JSON at a path, which must answer 200. `extra` adds to the request's META."""
    response = fetch(path, params, **extra or {})
    assert response.status_code == 200, response.content
    return response.json()


def get_csv(path, extra=None, **params):
    response = fetch(path, params | {"format": "csv"}, **extra or {})
    assert response["Content-Type"].startswith("text/csv")

    async def body():
        return b"".join([chunk async for chunk in response.streaming_content])

    return list(csv.DictReader(io.StringIO(async_to_sync(body)().decode(), newline="")))


def configure(settings, **options):
    """Changes the dashboard's options for one test, through pytest-django's `settings`."""
    settings.DASHBOARD = type(settings.DASHBOARD)(**dict(settings.DASHBOARD) | options)
    return settings.DASHBOARD


def account_viewer(request):
    """Stands in for a hosted service's sign-in: the header `x-account` names the tenant, and `boss` manages."""
    name = request.headers.get("x-account", "")
    manager = name == "boss"
    return _Account(tenant=name, hosted=True, reads_content=bool(name), manager=manager, reads_all_tenants=manager)


class _Account(Viewer):
    def consents_to_capture(self, tenant):
        return tenant != "shy"

    def account(self):
        return {"register": "open"}


def signed_in(settings, name):
    """Switches to `account_viewer`, and gives the `extra` of that account's requests."""
    settings.DASHBOARD_VIEWER = f"{__name__}.account_viewer"
    return {"HTTP_X_ACCOUNT": name}
