"""Each route's options: where it leads, and the server's key for it."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from proxy.options import BaseUrl, Options, Secret
from proxy.routes.registry import ROUTES

KEY_VARIABLES = [f"{name.upper()}_API_KEY" for name in ROUTES]
_fields: dict[str, Any] = {}
for name, route in ROUTES.items():
    _fields[f"{name}_upstream"] = (
        BaseUrl,
        Field(route.upstream, description=f"Where /{name} leads. {route.upstream_help}".strip()),
    )
    _fields[f"{name}_api_key"] = Secret, Field(None, description="Used only with --server-keys.")

if TYPE_CHECKING:
    RouteOptions = Options
else:
    RouteOptions = create_model("RouteOptions", __base__=Options, **_fields)
