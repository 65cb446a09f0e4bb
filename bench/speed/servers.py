"""The proxies under measurement, each as a child process in a scratch home."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx

Server = tuple[str, int, float]
"""The base URL, the process id and the seconds that it took to start."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _started(command: list[str], url: str, env: dict[str, str]) -> Iterator[Server]:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as home:
        env = env | {"HOME": home, "PATH": os.environ["PATH"]}
        process = subprocess.Popen(command, cwd=home, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(httpx.URL(url).join("/health"), trust_env=False)
                    break
                time.sleep(0.05)
            else:
                sys.exit(f"{' '.join(command)} did not start")
            yield url, process.pid, time.perf_counter() - started
        finally:
            process.kill()
            process.wait()


def ours(upstream: str, *flags: str) -> AbstractContextManager[Server]:
    address = f"127.0.0.1:{free_port()}"
    command = [str(Path(sys.executable).with_name("context-guru-proxy")), "--listen", address, "--dashboard"]
    command += ["--anthropic-upstream", upstream, "--openai-upstream", upstream, "--preset", "economy", *flags]
    return _started(command, f"http://{address}/anthropic", {})


def headroom(upstream: str, venv: Path) -> AbstractContextManager[Server]:
    """In its default mode, without its optional model, and with nothing that needs the network."""
    command = [str(venv / "bin/headroom"), "proxy", "--port", str(port := free_port()), "--no-http2"]
    command += ["--anthropic-api-url", upstream, "--openai-api-url", upstream]
    command += ["--no-telemetry", "--no-rate-limit", "--no-cache", "--no-subscription-tracking"]
    vocabulary = next(venv.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers"))
    env = {"HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "TIKTOKEN_CACHE_DIR": str(vocabulary)}
    return _started(command, f"http://127.0.0.1:{port}", env)
