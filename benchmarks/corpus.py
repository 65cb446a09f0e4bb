"""Sends every conversation of a folder through a real proxy process, and checks its figures against the provider's.

    uv run python -m benchmarks.corpus FOLDER [--preset NAME]... [--threads recorded|bound]

Requests go back to back, so the cache stays warm. The exit status is 1 if a request fails or the costs differ.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.history.conversation import Conversation
from bench.history.player import Player, Send, over_http
from bench.history.readers import History
from bench.history.reconstruction import Reconstruction, reconstruct
from bench.simulator.apis.anthropic import THINKING, listed
from bench.simulator.cache import PromptCache
from bench.simulator.clients.base import BrokenReply
from bench.simulator.provider import Provider
from bench.simulator.ratecard import price_file
from bench.simulator.server import ProviderServer
from proxy.presets import DEFAULT_PRESET, PRESETS
from tests.support.product import Product

BOUND_MODEL = "claude-opus-5-5"
COST_TOLERANCE = 1e-6


@dataclass
class Run:
    requests: int = 0
    recoveries: int = 0
    blind_edits: int = 0
    rejections: int = 0
    failures: list[str] = field(default_factory=list)
    bills: dict[str, float] = field(default_factory=dict)
    """By session."""


def on_a_bound_model(conversation: Conversation) -> Conversation:
    """Every reply begins with thinking that is signed against all before it."""
    messages = list(conversation.messages)
    for turn in conversation.turns:
        blocks = listed(messages[turn.upto]["content"])
        text = "".join(block.get("thinking", "") for block in blocks)
        thought = {"type": "thinking", "thinking": text, "signature": f"signed-{turn.id}"}
        said = [block for block in blocks if block["type"] not in THINKING]
        messages[turn.upto] = {"role": "assistant", "content": [thought, *said]}
    turns = [replace(turn, model=BOUND_MODEL) for turn in conversation.turns]
    return replace(conversation, messages=messages, turns=turns)


def load(folder: Path, threads: str) -> Iterator[Reconstruction]:
    for conversation in History(sorted(folder.glob("*.json.gz"))).conversations():
        if threads == "recorded":
            yield reconstruct(conversation)
        elif conversation.dialect == "anthropic":
            yield reconstruct(on_a_bound_model(conversation))


def play(conversations: list[Reconstruction], server: ProviderServer, send: Send) -> Run:
    run = Run()
    for rebuilt in conversations:
        provider = server.provider = Provider(cache=PromptCache(token_scale=rebuilt.token_scale))
        player = Player(rebuilt.conversation, provider, send, stream=True, cache_ttl=rebuilt.cache_ttl)
        try:
            for turn in player:
                run.requests += 1
                played = player.play(turn)
                run.recoveries += played.recoveries
                run.blind_edits += played.blind_edit
        except BrokenReply as error:
            run.failures.append(f"{rebuilt.conversation.name}: {error}")
        run.rejections += len(provider.rejections)
        run.bills[rebuilt.conversation.session] = provider.bill
    return run


def compare(conversations: list[Reconstruction], server: ProviderServer, direct: Run, preset: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        prices = Path(folder, "prices.yaml")
        prices.write_text(price_file(each.conversation.turns[0].model for each in conversations))
        with Product("--dashboard", "--preset", preset, upstream=server.url, env={"MODEL_PRICES": prices}) as product:
            run = play(conversations, server, over_http(product.http))
            stats = product.wait_for("/api/stats", lambda stats: stats["requests"] >= run.requests)
            claims = {name: product.get("/api/stats", session=name)["total_saved_usd"] or 0.0 for name in run.bills}
    baseline, bill = sum(direct.bills.values()), sum(run.bills.values())
    true = {name: 1 - run.bills[name] / cost for name, cost in direct.bills.items()}
    errors = {name: claims[name] / cost - true[name] for name, cost in direct.bills.items()}
    worst, furthest = min(true, key=true.__getitem__), max(errors, key=lambda name: abs(errors[name]))
    print(
        f"  {preset}: {run.requests} requests, {len(run.failures)} failed, {run.rejections} rejected, "
        f"{run.recoveries} recoveries, {run.blind_edits} blind edits",
        f"    billed ${bill:.4f}, stored ${stats['cost_usd']:.4f}",
        f"    saved {1 - bill / baseline:.2%}, claimed {stats['total_saved_usd'] / baseline:.2%}",
        f"    least saved: {true[worst]:.2%} on {worst}",
        f"    furthest claim: {100 * errors[furthest]:+.2f} points on {furthest}",
        *(f"    FAILED {failure}" for failure in run.failures),
        sep="\n",
        flush=True,
    )
    return not run.failures and not run.rejections and abs(stats["cost_usd"] / bill - 1) < COST_TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds corpus files, named *.json.gz")
    parser.add_argument("--preset", action="append", choices=list(PRESETS))
    parser.add_argument("--threads", action="append", choices=["recorded", "bound"])
    flags = parser.parse_args()
    if not any(flags.folder.glob("*.json.gz")):
        parser.error(f"no *.json.gz file in {flags.folder}")
    passed = True
    with ProviderServer(Provider()) as server:
        for threads in flags.threads or ["recorded", "bound"]:
            if not (conversations := list(load(flags.folder, threads))):
                continue
            direct = play(conversations, server, lambda request: server.provider.answer(request))
            print(f"{threads}: {len(conversations)} conversations, ${sum(direct.bills.values()):.4f} with no proxy")
            for preset in flags.preset or [DEFAULT_PRESET]:
                passed &= compare(conversations, server, direct, preset)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
