"""The routes, by name."""

from proxy.discovery import named_subclasses
from proxy.routes.base import Route

ROUTES: dict[str, Route] = {name: route() for name, route in named_subclasses("proxy.routes", Route).items()}
KEY_HEADERS = tuple(sorted({"x-goog-api-key", *(route.key_header for route in ROUTES.values())}))
"""Wherever a client may put a provider's key."""
OPENAI_PROVIDERS = frozenset(name for name, route in ROUTES.items() if route.dialect.provider == "openai")
"""Those whose cache and replies are of OpenAI's kind."""
