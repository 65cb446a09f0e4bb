"""What is in force on this server now."""

from dataclasses import replace
from typing import Any

from django.conf import settings

from proxy.choices import ServerChoices, resolve
from proxy.config import Config

chosen_since_start: dict[str, Any] = {}
"""Fields of `ServerChoices` that the local user changed through this process."""


def server_choices() -> ServerChoices:
    at_start: ServerChoices = settings.CHOICES
    return replace(at_start, **chosen_since_start)


def server_config() -> Config:
    return resolve(server_choices()).config
