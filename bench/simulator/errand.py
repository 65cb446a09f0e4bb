"""A provider whose model knows one task, for the real Claude Code: mend `cart.py`, as scripts/cc-demo.sh asks.

python -m bench.simulator.errand REPOSITORY    # prints its URL, then serves until it is stopped
"""

import sys
import threading
from functools import partial
from pathlib import Path

from bench.simulator.exchange import Request
from bench.simulator.provider import Provider
from bench.simulator.replies import Call, Reply
from bench.simulator.server import ProviderServer


def next_step(repository: Path, request: Request) -> Reply:
    if not request.body.get("tools"):
        return "Fix the cart total"
    cart = str(repository / "cart.py")
    tests = {"command": "python3 -m unittest -v"}
    mend = {"file_path": cart, "old_string": "price + quantity", "new_string": "price * quantity"}
    steps: list[Reply] = [
        ["I will run the tests first.", Call("Bash", tests)],
        Call("Read", {"file_path": cart}),
        Call("Edit", mend),
        Call("Bash", tests),
        "`total` added each quantity to its price. It now multiplies them.",
    ]
    taken = sum(message["role"] == "assistant" for message in request.body["messages"])
    return steps[min(taken, len(steps) - 1)]


if __name__ == "__main__":
    with ProviderServer(Provider()) as server:
        server.provider.script = partial(next_step, Path(sys.argv[1]))
        print(server.url, flush=True)
        threading.Event().wait()
