"""The simulated provider, with no I/O: a request in, an answer out, and a line on the bill."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import msgspec

from bench.simulator.apis.anthropic import Messages, read_message
from bench.simulator.apis.base import Api
from bench.simulator.apis.chat import ChatApi
from bench.simulator.apis.responses import ResponsesApi
from bench.simulator.binding import Signatures
from bench.simulator.cache import PromptCache
from bench.simulator.exchange import Answer, Dialect, Rejected, Request, SimulatedCharge, encode
from bench.simulator.prompt import Prompt, size
from bench.simulator.ratecard import CARDS, card
from bench.simulator.replies import Json, Reply, parts_of
from proxy.clock import Clock
from proxy.usage import Usage

APIS: dict[Dialect, Api] = {"anthropic": Messages(), "chat": ChatApi(), "responses": ResponsesApi()}
MAX_BODY = 32 * 1024 * 1024
US_ONLY_FACTOR = 1.1
Script = Callable[[Request], Reply]


class Provider:
    """Replies come from `queue` while it has any, and then from `script`. A ping uses up neither."""

    def __init__(self, clock: Clock | None = None, cache: PromptCache | None = None) -> None:
        self.clock = clock or Clock()
        self.cache = cache or PromptCache()
        self.queue: deque[Reply | Script] = deque()
        self.script: Script = lambda request: "ok"
        self.charges: list[SimulatedCharge] = []
        self.rejections: list[str] = []
        self._signatures = Signatures()

    @property
    def bill(self) -> float:
        """Dollars."""
        return sum(charge.usd for charge in self.charges)

    @property
    def usage(self) -> Usage:
        return sum((charge.usage for charge in self.charges), Usage())

    def answer(self, request: Request) -> Answer:
        anthropic = request.path.startswith("/v1/messages") or "anthropic-version" in request.headers
        try:
            if request.method == "POST" and request.dialect:
                return self._complete(request, request.dialect)
            if (request.method, request.path) == ("POST", "/v1/messages/count_tokens"):
                return Answer([encode({"input_tokens": self.cache.scaled(_read(request, "anthropic").tokens)})])
            if (request.method, request.path) == ("GET", "/v1/models"):
                return Answer([encode(_anthropic_models() if anthropic else _openai_models())])
            raise Rejected(f"No route for {request.method} {request.path}", 404)
        except Rejected as rejected:
            self.rejections.append(str(rejected))
            api = APIS[request.dialect or ("anthropic" if anthropic else "chat")]
            return Answer([encode(api.error(rejected))], rejected.status)

    def _complete(self, request: Request, dialect: Dialect) -> Answer:
        api, prompt, now = APIS[dialect], _read(request, dialect), self.clock.now()
        if dialect == "anthropic" and "max_tokens" not in prompt.options:
            raise Rejected("max_tokens: Field required")
        bound = dialect == "anthropic" and card(prompt.model).bound
        if bound:
            self._signatures.check_and_sign(prompt)
        output = api.output([] if prompt.ping else parts_of(self._next_reply(request)))
        if bound:
            self._signatures.check_and_sign(prompt, read_message({"role": "assistant", "content": output}))

        look_up = self.cache.at_breakpoints if dialect == "anthropic" else self.cache.automatic
        written = prompt.options.get("max_tokens", 0) if prompt.ping else max(1, self.cache.scaled(size(output)))
        usage = replace(look_up(prompt, request.credential, now), output_tokens=written)
        usd = card(prompt.model).cost(usage) * (US_ONLY_FACTOR if prompt.options.get("inference_geo") == "us" else 1)
        self.charges.append(SimulatedCharge(now, prompt.model, usage, usd, prompt.ping))

        reply = api.reply(prompt, output, usage, now)
        if prompt.options.get("stream"):
            return Answer(api.events(prompt, reply), streamed=True)
        return Answer([encode(reply)])

    def _next_reply(self, request: Request) -> Reply:
        reply = self.queue.popleft() if self.queue else self.script
        return reply(request) if callable(reply) else reply


def _read(request: Request, dialect: Dialect) -> Prompt:
    if len(request.content) > MAX_BODY:
        raise Rejected("The request is larger than 32 MB.", 413)
    try:
        return APIS[dialect].read(request.content)
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Rejected(f"The request does not match the schema ({type(error).__name__}: {error}).") from None


def _anthropic_models() -> Json:
    names = [name for name in CARDS if name.startswith("claude")]
    data = [{"type": "model", "id": name, "display_name": name, "created_at": "2026-01-01T00:00:00Z"} for name in names]
    return {"data": data, "has_more": False, "first_id": names[0], "last_id": names[-1]}


def _openai_models() -> Json:
    names = [name for name in CARDS if name.startswith("gpt")]
    data = [{"id": name, "object": "model", "created": 1_767_225_600, "owned_by": "openai"} for name in names]
    return {"object": "list", "data": data}
