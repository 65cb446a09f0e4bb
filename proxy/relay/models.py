"""The models that components may call: the request's own endpoint, or the server's cheap model."""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Literal

import httpx

from proxy.cheap_model import CheapModelOptions
from proxy.components.base import Model, ModelAnswer
from proxy.dialects.questions import DialectName, Said, question, said
from proxy.dialects.registry import DIALECTS
from proxy.outcome import ModelCall
from proxy.pricing import Prices
from proxy.relay.network import outbound_proxy, ssl_context
from proxy.routes.base import CannotSign, Route
from proxy.routes.registry import ROUTES
from proxy.usage import Rates, Usage

log = logging.getLogger(__name__)

_LARGEST_REPLY = 2 << 20
# These describe the agent's own body, model or stream, and would be wrong on another call.
_NOT_REUSED = ("accept", "content-", "host", "transfer-encoding", "idempotency-key", "anthropic-beta")


@dataclass(frozen=True)
class Incoming:
    """A request's own endpoint, and the headers that went there."""

    route: Route
    dialect: DialectName
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    model: str
    """As the provider is asked for it."""
    priced_as: str = ""


class _Failed(Exception):
    """Its text is ours alone: a provider's or a library's may quote the key."""

    def __init__(self, rejection: str, *, free: bool) -> None:
        self.rejection = rejection
        self.free = free


class Models:
    def __init__(self, *, options: CheapModelOptions, prices: Prices) -> None:
        self._options = options
        self._prices = prices
        self._slots = threading.Semaphore(options.cheap_model_concurrent) if options.cheap_model_concurrent else None
        self._clients: dict[tuple[str, bytes], httpx.Client] = {}
        self._lock = threading.Lock()

    def _client(self, url: str) -> httpx.Client:
        target = httpx.URL(url)
        with self._lock:
            if (origin := (target.scheme, target.netloc)) not in self._clients:
                self._clients[origin] = httpx.Client(
                    verify=ssl_context(),
                    proxy=outbound_proxy(target),
                    trust_env=False,
                    cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
                    limits=httpx.Limits(max_connections=None, max_keepalive_connections=8),
                )
            return self._clients[origin]

    def pick(
        self, source: Literal["incoming", "config"], name: str | None, *, incoming: Incoming, may_use_cheap_model: bool
    ) -> Model | None:
        options = self._options
        if source == "incoming":
            target, slots = _own_endpoint(incoming, name or incoming.model), None
        else:
            target, slots = _cheap_endpoint(options, name) if may_use_cheap_model else None, self._slots
        if target is None:
            return None
        own_rates = options.rates if source == "config" and target.model == options.cheap_model else None
        return _Remote(target, partial(self._post, target, slots), options, self._prices, own_rates)

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()

    def _post(self, target: Incoming, slots: threading.Semaphore | None, body: bytes, timeout: float) -> bytes:
        """httpx times each read, not the whole, so the exchange runs on a thread that can be left behind."""
        deadline = time.monotonic() + timeout
        if slots and not slots.acquire(timeout=timeout):
            raise _Failed("timeout", free=True)
        reply: Future[bytes] = Future()

        def exchange() -> None:
            try:
                reply.set_result(self._exchange(target, body, deadline))
            except _Failed as failure:
                reply.set_exception(failure)
            except CannotSign as refusal:
                reply.set_exception(_Failed(f"error:{refusal.status}", free=True))
            except httpx.TimeoutException:
                reply.set_exception(_Failed("timeout", free=False))
            except httpx.ConnectError:
                reply.set_exception(_Failed("error:unreachable", free=True))
            except Exception:
                reply.set_exception(_Failed("error:connection", free=False))

        try:
            threading.Thread(target=exchange, name="model-call", daemon=True).start()
            return reply.result(deadline - time.monotonic())
        except TimeoutError:
            raise _Failed("timeout", free=False) from None
        finally:
            if slots:
                slots.release()

    def _exchange(self, target: Incoming, body: bytes, deadline: float) -> bytes:
        headers = {**target.headers, "content-type": "application/json", "accept-encoding": "identity"}
        timeout = max(deadline - time.monotonic(), 0.001)
        url, body = target.route.own_call(target.url, target.model, body)
        stream = self._client(url).stream
        with stream("POST", url, content=body, headers=headers, timeout=timeout, auth=target.route.sign) as response:
            if not response.is_success:
                raise _Failed(f"error:{response.status_code}", free=True)
            received = bytearray()
            for chunk in response.iter_bytes():
                received += chunk
                if time.monotonic() > deadline:
                    raise _Failed("timeout", free=False)
                if len(received) > _LARGEST_REPLY:
                    raise _Failed("error:too_large", free=False)
            return bytes(received)


@dataclass(frozen=True)
class _Remote:
    target: Incoming
    post: Callable[[bytes, float], bytes]
    options: CheapModelOptions
    prices: Prices
    own_rates: Rates | None

    @property
    def name(self) -> str:
        return self.target.priced_as or self.target.model

    @property
    def rates(self) -> Rates | None:
        return self.own_rates or self.prices.rates(self.name)

    @property
    def window(self) -> int | None:
        return self.prices.window(self.name)

    def ask(self, *, component: str, system: str, prompt: str, max_tokens: int, timeout: float) -> ModelAnswer:
        dialect, started = self.target.dialect, time.monotonic()
        body = question(dialect, model=self.target.model, system=system, prompt=prompt, max_tokens=max_tokens)
        answer, usage, cost, rejection = Said("", False), Usage(), None, ""
        try:
            reply = json.loads(self.post(json.dumps(body).encode(), min(timeout, self.options.timeout(component))))
            usage = DIALECTS[dialect].read_reply(reply).usage or Usage()
            cost = self._cost(usage)
            answer = said(dialect, reply)
        except _Failed as failure:
            rejection, cost = failure.rejection, 0.0 if failure.free else None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            rejection = "error:unreadable"
        if rejection:
            log.warning("%s got no answer from %r: %s", component, self.name[:100], rejection)
        latency_ms = (time.monotonic() - started) * 1000
        call = ModelCall(
            component=component, model=self.name, usage=usage, cost_usd=cost, latency_ms=latency_ms, rejection=rejection
        )
        return ModelAnswer(text=answer.text, truncated=answer.truncated, call=call)

    def _cost(self, usage: Usage) -> float | None:
        rates = self.own_rates or self.prices.rates(self.name, prompt_tokens=usage.prompt)
        return rates.cost(usage) if rates and usage != Usage() else None


def _own_endpoint(incoming: Incoming, model: str) -> Incoming | None:
    headers = {name.lower(): value for name, value in incoming.headers.items()}
    # A subscription login is for its own agent's requests, and ours would spend its quota.
    if incoming.route.is_subscription(headers):
        return None
    if model.startswith("claude") and incoming.dialect != "anthropic" and "claude" not in incoming.model:
        return None
    reused = {name: value for name, value in headers.items() if not name.startswith(_NOT_REUSED)}
    priced_as = incoming.priced_as if model == incoming.model else incoming.route.model_name(incoming.url, model, "")
    return replace(incoming, headers=reused, model=model, priced_as=priced_as or "") if model else None


def _cheap_endpoint(options: CheapModelOptions, name: str | None) -> Incoming | None:
    if not options.cheap_model:
        return None
    route, key = ROUTES[options.cheap_model_provider], options.cheap_model_key
    header = "authorization" if options.cheap_model_auth == "bearer" else None
    headers = route.credentials(key.get_secret_value(), header) if key else {}
    if route.dialect.name == "anthropic":
        headers["anthropic-version"] = "2023-06-01"
    url = route.url(options.base_url, route.dialect.path, {})
    return Incoming(route, route.dialect.name, url, headers, name or options.cheap_model)
