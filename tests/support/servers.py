"""PostgreSQL and Redis as child processes on loopback. A test that needs one is skipped where it is not installed."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.product import PATIENCE, free_port, wait_until


def require(program, *also_in):
    found = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *map(str, also_in)]))
    return found or pytest.skip(f"{program} is not installed")


class Server:
    stop_signal = signal.SIGKILL
    user = None

    def __init__(self):
        self.home, self.port, self.process = Path(tempfile.mkdtemp(prefix="context-guru-server-")), free_port(), None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.home)

    def start(self):
        with (self.home / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.home, user=self.user, stdout=log, stderr=log)
        wait_until(self._is_ready)

    def _is_ready(self):
        assert self.process.poll() is None, (self.home / "log").read_text()
        return self.answers()

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(PATIENCE)


class PostgreSQL(Server):
    stop_signal = signal.SIGINT

    def __init__(self):
        self.psycopg = pytest.importorskip("psycopg")
        initdb = require("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))
        super().__init__()
        self.programs = Path(initdb).resolve().parent
        # It refuses to run as root.
        if os.geteuid() == 0:
            self.user = "nobody"
            shutil.chown(self.home, self.user)
        command = [initdb, "--no-sync", "--auth=trust", "--username=guru", "--encoding=UTF8", "--locale=C", "data"]
        subprocess.run(command, cwd=self.home, user=self.user, check=True, capture_output=True)

    def command(self):
        return [self.programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def url(self, database="postgres"):
        return f"postgresql://guru@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with suppress(self.psycopg.OperationalError), self.psycopg.connect(self.url()):
            return True

    def new_database(self):
        """Its URL."""
        name = f"guru_{uuid.uuid4().hex}"
        with self.psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Server):
    def __init__(self):
        self.redis, self.program = pytest.importorskip("redis"), require("redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = self.redis.Redis.from_url(self.url)

    def command(self):
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        with suppress(self.redis.RedisError):
            return self.client.ping()
