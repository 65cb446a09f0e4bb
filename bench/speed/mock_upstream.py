"""An upstream that costs next to nothing, in a process of its own, so that a benchmark measures the proxy alone."""

import asyncio
import json
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Event

from aiohttp import web

from bench.speed.servers import free_port

PAUSE_HEADER = "x-pause-seconds"
WORDS_HEADER = "x-more-words"
"""That many more events, each in a write of its own."""
_WORD_SECONDS = 0.02


def _events(prompt: int) -> list[bytes]:
    usage = {"input_tokens": 4, "cache_read_input_tokens": max(0, prompt - 800), "cache_creation_input_tokens": 800}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    events: list[dict[str, object]] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *[{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word "}}] * 10,
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


async def _answer(request: web.Request) -> web.StreamResponse:
    events = _events(len(await request.read()) // 4)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(b"".join(events[:3]))
    await asyncio.sleep(float(request.headers.get(PAUSE_HEADER, 0)))
    for _ in range(int(request.headers.get(WORDS_HEADER, 0))):
        await asyncio.sleep(_WORD_SECONDS)
        await response.write(events[3])
    await response.write(b"".join(events[3:]))
    return response


def _serve(port: int, ready: Event) -> None:
    app = web.Application(client_max_size=64 << 20)
    app.router.add_post("/v1/messages", _answer)
    web.run_app(app, host="127.0.0.1", port=port, backlog=2048, print=lambda _: ready.set(), access_log=None)


@contextmanager
def mock_upstream() -> Iterator[str]:
    port, ready = free_port(), multiprocessing.Event()
    process = multiprocessing.Process(target=_serve, args=(port, ready), daemon=True)
    process.start()
    try:
        if not ready.wait(60):
            raise RuntimeError("the mock upstream did not start")
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
