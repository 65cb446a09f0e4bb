"""The dashboard's API through Django's test client."""

import csv
import io

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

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
