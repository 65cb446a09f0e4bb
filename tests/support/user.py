"""A person at a shell, with a scratch home, a project, and a stand-in on the PATH as `agent` and as `claude`."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from contextguru.agent_setup.registry import Registry
from tests.support import processes, stand_in_agent
from tests.support.product import BIN, NO_UPSTREAM, PATIENCE, wait_until


class User:
    def __init__(self, home, *, upstream=NO_UPSTREAM, data_dir=None):
        self.home, self.project, self.data_dir = home, home / "my project", data_dir or home / "data"
        self.settings = self.project / ".claude" / "settings.local.json"
        self.project.mkdir()
        (home / "bin").mkdir()
        for name in ("agent", "claude", "codex"):
            (home / "bin" / name).write_text(f"#!{sys.executable}\n{Path(stand_in_agent.__file__).read_text()}")
            (home / "bin" / name).chmod(0o755)
        self.service_manager("exit 1")
        self.env = {
            "PATH": os.pathsep.join([str(home / "bin"), str(BIN), os.environ["PATH"]]),
            "HOME": str(home),
            "DATA_DIR": str(self.data_dir),
            "ANTHROPIC_UPSTREAM": upstream,
            "OPENAI_UPSTREAM": NO_UPSTREAM,
            "CONTEXT_GURU_FIRST_PORT": str(20_000 + 200 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])),
        }

    def service_manager(self, script):
        """Stand-ins, so that no test reaches the real one."""
        for name in ("systemctl", "launchctl"):
            (self.home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.home / "bin" / name).chmod(0o755)

    def start(self, *command, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        environ = {name: value for name, value in (self.env | (env or {})).items() if value is not None}
        return processes.start(command, cwd=self.project, env=environ, text=True, **pipes)

    def shell(self, *command, input="", **options):
        process = self.start(*command, **options)
        output = process.communicate(input, timeout=PATIENCE)
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def guru(self, *arguments, **options):
        return self.shell("context-guru", *arguments, **options)

    def json(self, *arguments, **options):
        done = self.guru(*arguments, "--json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def write_settings(self, content, path=None):
        path = path or self.settings
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path.read_bytes()

    def files(self):
        """All in the home but our own data."""
        paths = [path for path in self.home.rglob("*") if not path.is_relative_to(self.data_dir)]
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def proxies(self):
        return Registry(self.data_dir).running()

    def kill_proxies(self):
        for entry in self.proxies():
            with suppress(psutil.Error):
                psutil.Process(entry.pid).kill()
            wait_until(lambda entry=entry: not entry.process())
