"""A stock Firefox, driven over WebDriver BiDi. Playwright asks it for commands that the ESR does not have."""

import json
import os
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.support.product import free_port, wait_until


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self.errors = []
        """What pages threw, or logged as errors."""
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": (asked := next(self._ids)), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=60))).get("id") != asked:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def resize(self, viewport):
        self._send("browsingContext.setViewport", context=self._tab, viewport=viewport)

    def value(self, expression):
        script = f"JSON.stringify(({expression}) ?? null)"
        answer = self._send("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=False)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def wait_for(self, expression):
        return wait_until(lambda: self.value(expression))

    def click(self, selector):
        box = self.wait_for(f"document.querySelector({selector!r})?.getBoundingClientRect()")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        steps = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self._send("input.performActions", context=self._tab, actions=[mouse])


@contextmanager
def running_firefox(program, profile):
    # Its own calls home go to a port on which nothing listens. Loopback is never proxied.
    nowhere = {"type": 1, "socks": "127.0.0.1", "socks_port": free_port(), "failover_direct": False}
    lines = [f'user_pref("network.proxy.{name}", {json.dumps(value)});' for name, value in nowhere.items()]
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    env = {"HOME": str(profile), "PATH": os.environ["PATH"]}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            told = profile / "WebDriverBiDiServer.json"
            port = json.loads(wait_until(lambda: told.exists() and told.read_text()))["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, ping_interval=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
