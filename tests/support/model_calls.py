"""A real `Model` in front of the simulated provider, and the ways in which its answer can go wrong."""

import asyncio
import json
from functools import cache

from aiohttp import web

from bench.simulator.exchange import PATHS
from proxy.cheap_model import CheapModelOptions
from proxy.dialects.registry import DIALECTS
from proxy.pricing import Prices
from proxy.relay.models import Incoming, Models
from proxy.routes.registry import ROUTES
from tests.support.provider import refuse

KEY = "sk-planted-0123456789"
CHEAP_MODEL = "claude-haiku-4-5"
NONSENSE = "Purple elephants waltz quietly beneath marmalade skies, humming forgotten lullabies."


@cache
def models(**options):
    return Models(options=CheapModelOptions(**options), prices=Prices())


def incoming(provider, dialect="anthropic", model=None, headers=None):
    usual = {"x-api-key": KEY, "anthropic-version": "2023-06-01"}
    if dialect != "anthropic":
        usual = {"authorization": f"Bearer {KEY}"}
    model = model or (CHEAP_MODEL if dialect == "anthropic" else "gpt-5")
    return Incoming(
        ROUTES[DIALECTS[dialect].provider], dialect, provider.url + PATHS[dialect], usual | (headers or {}), model
    )


def cheap_model(provider, dialect="anthropic", model=None, headers=None, name=None, **options):
    own = incoming(provider, dialect, model, headers)
    return models(**options).pick("incoming", name, incoming=own, may_use_cheap_model=True)


async def trickle(http, answer):
    """Never silent for long, and never done."""
    response = web.StreamResponse(headers={"content-type": "application/json"})
    await response.prepare(http)
    for _ in range(3000):
        await response.write(b" ")
        await asyncio.sleep(0.02)
    return response


async def truncated(http, answer):
    reply = json.loads(answer().content) | {"stop_reason": "max_tokens", "status": "incomplete"}
    for choice in reply.get("choices", ()):
        choice["finish_reason"] = "length"
    return web.json_response(reply)


async def as_scripted(http, answer):
    return web.Response(body=answer().content, content_type="application/json")


BAD_ANSWERS = {
    "timeout": trickle,
    "reply_truncated": truncated,
    "error:529": refuse(529),
    "no_usable_reply": as_scripted,
}
"""By the rejection that each must lead to, when the script says `NONSENSE`."""


def misbehave(provider, rejection):
    """Returns the options for a component that is to meet this fault."""
    provider.script = lambda request: NONSENSE
    provider.override(BAD_ANSWERS[rejection])
    return {"timeout_seconds": 0.7} if rejection == "timeout" else {}
