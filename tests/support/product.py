"""The real product as a child process, on a free loopback port and in a scratch home.

with Product("--dashboard", upstream=provider.url, env={"CG_LOG_LEVEL": "debug"}) as product:
    product.http.post("/anthropic/v1/messages", json=body)
    product.wait_for("/api/stats", lambda stats: stats["requests"] == 1)
"""

import atexit
import os
import shutil
import signal
import socket
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx

from contextguru.cli.flags import Parser, add_flags, variables_from
from proxy.routes.registry import ROUTES
from tests.support import processes
from tests.support.processes import BIN

SERVERS = ("uvicorn", "daphne")
NO_UPSTREAM = "http://127.0.0.1:9"
PATIENCE = 90


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(check, *, timeout=PATIENCE):
    """Polls until `check()` is true, and returns what it gave."""
    deadline, pause = time.monotonic() + timeout, 0.05
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(pause)
        # A poll of the dashboard takes CPU from the work that it waits for.
        pause = min(pause * 1.3, 0.25)
    return result


@cache
def _migrated_databases(hosted):
    atexit.register((product := Product(env={"UPSTREAMS": "upstreams.yaml"} if hosted else {})).close)
    (product.home / "upstreams.yaml").write_text(
        f"upstreams: [{{name: main, dialect: anthropic, base_url: '{NO_UPSTREAM}'}}]"
    )
    # Any command that may touch a database migrates them all first.
    product.run("context-guru", "shell", "--command", "pass").check_returncode()
    return list(product.data_dir.glob("*.db"))


def copy_empty_databases(data_dir, *, hosted=False):
    """Spares a start its migrations."""
    data_dir.mkdir(0o700)
    for database in _migrated_databases(hosted):
        shutil.copy(database, data_dir)


class Product:
    """Takes the flags of `context-guru-proxy` under either server; the dashboard is off unless they ask for it.

    It starts on empty, migrated databases, unless `first_start` is set or the test has made the data directory.
    """

    def __init__(self, *flags, upstream=NO_UPSTREAM, env=None, server="uvicorn", first_start=False):
        self._scratch = tempfile.TemporaryDirectory(prefix="context-guru-", ignore_cleanup_errors=True)
        self.home = Path(self._scratch.name)
        self.data_dir = self.home / "data"
        self.flags, self.server, self.port = flags, server, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, verify=False)
        self.process, self.first_start = None, first_start
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "DATA_DIR": str(self.data_dir),
            "LISTEN_ADDR": f"127.0.0.1:{self.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            **{f"{name.upper()}_UPSTREAM": upstream for name in ROUTES},
        } | {name: str(value) for name, value in (env or {}).items()}

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *error):
        self.close()

    def start(self):
        if not (self.first_start or self.data_dir.exists()):
            copy_empty_databases(self.data_dir, hosted="UPSTREAMS" in self.env)
        flags = [str(flag) for flag in self.flags]
        command, env = [BIN / "context-guru-proxy", *flags], self.env
        if self.server == "daphne":
            add_flags(parser := Parser())
            command = [BIN / "context-guru", "runserver", "--noreload"]
            env = {"DASHBOARD": "off"} | env | variables_from(parser.parse_args(flags))
        with (self.home / "server.log").open("ab") as log:
            self.process = processes.start(
                command, cwd=self.home, env=env, stdout=log, stderr=log, start_new_session=True, unlike=self.process
            )
        wait_until(self._is_ready)
        return self

    def _is_ready(self):
        assert self.process.poll() is None, f"the product did not start:\n{self.log}"
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success

    def stop(self):
        """Asks the server to finish, and returns its exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        """As a crash would."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def restart(self, *flags):
        """Kills the server and starts it on the same port and data; flags, if given, replace the earlier ones."""
        self.kill()
        self.flags = flags or self.flags
        return self.start()

    def close(self):
        self.kill()
        self.http.close()
        self._scratch.cleanup()

    def run(self, program, *arguments, input=None, env=None):
        """Runs `context-guru` or `context-guru-proxy` to its end, in this home. The server need not be running."""
        command = [BIN / program, *map(str, arguments)]
        env = self.env | (env or {})
        return processes.run(command, cwd=self.home, env=env, input=input, timeout=PATIENCE)

    @property
    def log(self):
        """All that the server has printed."""
        return (self.home / "server.log").read_text()

    def get(self, path, **params):
        """The JSON at a path."""
        return self.http.get(path, params=params or None).raise_for_status().json()

    def wait_for(self, path, check, **params):
        """Polls the JSON at a path until `check` accepts it, and returns it."""
        return wait_until(lambda: [found] if check(found := self.get(path, **params)) else None)[0]

    def rows(self, session, count=1):
        """A session's requests, oldest first, once the dashboard has that many."""
        page = self.wait_for("/api/requests", lambda page: len(page["requests"]) >= count, session=session)
        return page["requests"][::-1]
