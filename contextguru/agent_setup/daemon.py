"""Starts, reuses and stops a proxy in the background."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import psutil

from contextguru.agent_setup import retirement
from contextguru.agent_setup.aws import AWS_VARIABLES, SWITCHES, aws_of, has_aws_secret
from contextguru.agent_setup.claude_settings import Layers, settings_files
from contextguru.agent_setup.client import ProxyClient
from contextguru.agent_setup.command_lines import THIS_PROGRAM
from contextguru.agent_setup.network import NETWORK_VARIABLES, has_password, network_of
from contextguru.agent_setup.registry import (
    ON_DEMAND,
    OPTION_VARIABLES,
    SECRET_VARIABLES,
    SERVICE_VARIABLES,
    Registry,
    RunningProxy,
    fingerprint,
)
from contextguru.cli.serve import listen
from contextguru.options import Address, ServerOptions, from_environment
from contextguru.options.routes import KEY_VARIABLES
from contextguru.remembered import choices_at_start
from proxy.choices import resolve
from proxy.errors import GuruError
from proxy.options import ProxyOptions

# Tests that run side by side move it, or one would take the port of a proxy that another has just killed.
_FIRST_PORT = int(os.environ.get("CONTEXT_GURU_FIRST_PORT", "8787"))
_PORTS = range(_FIRST_PORT, _FIRST_PORT + 200)
_PATIENCE_SECONDS = 120
_LARGEST_LOG = 4 << 20
_DETACHED = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


class CannotStart(GuruError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the proxy cannot start: {reason}")


class Daemon:
    """The proxy that some option variables describe. Secrets come from this process's environment."""

    def __init__(self, variables: Mapping[str, str], agent_environ: Mapping[str, str] | None = None) -> None:
        """It reaches the provider as an agent with that environment would: by default, Claude Code in this folder."""
        agent_environ = Layers(settings_files()).environ() if agent_environ is None else agent_environ
        aws = aws_of(agent_environ)
        self.network = network_of(agent_environ) | aws
        self.variables = {name: value for name, value in variables.items() if name not in SECRET_VARIABLES}
        withheld = (OPTION_VARIABLES - SECRET_VARIABLES) | SERVICE_VARIABLES | {*NETWORK_VARIABLES, *SWITCHES}
        withheld |= {*AWS_VARIABLES} if aws else set()
        self._environ = {name: value for name, value in os.environ.items() if name not in withheld}
        self._environ |= self.network | self.variables
        self.options = from_environment(ProxyOptions, self._environ)
        self.server = from_environment(ServerOptions, self._environ)
        self.config = resolve(choices_at_start(self.options, self.server)).config
        self.fingerprint = fingerprint(self._environ)
        self.registry = Registry(self.options.data_dir)

    def reuse_or_start(self, *, replacing: bool = False) -> RunningProxy:
        """With `replacing`, proxies with other options stop, now or when their last agent has ended."""
        fixed = self.server.listen if "LISTEN_ADDR" in self.variables and self.server.listen.port else None
        with self.lock():
            usable = (each for each in self.registry.running() if not fixed or each.url == fixed.url)
            entry = next(filter(self.matches, usable), None)
            if replacing:
                retirement.replace_others(self.registry, entry)
            if fixed and not entry and self.registry.at(fixed.url):
                raise CannotStart(f"one with other options is running at {fixed.url}; `context-guru stop` ends it")
            entry = entry or (self._start(fixed) if fixed else self._start_on_a_free_port())
            retirement.note_users(self.registry, entry, [psutil.Process()])
            return entry

    def stop_replaced(self) -> None:
        with self.lock():
            retirement.stop_replaced(self.registry)

    def keep_at(self, url: str) -> RunningProxy:
        """Whichever proxy is at that address stays: an agent may be talking to it."""
        with self.lock():
            address = Address.parse(url.removeprefix("http://"))
            return self.registry.at(url) or self._start(
                self.server.listen if self.server.listen.url == url else address
            )

    def matches(self, entry: RunningProxy) -> bool:
        if entry.fingerprint != self.fingerprint:
            return False
        try:
            in_force = ProxyClient(entry.url, timeout=10).get("adapt")
        except GuruError:
            return False
        cache = self.config.cache
        wanted = self.config.preset, cache.strategy, cache.keepalive_subscription
        return wanted == tuple(map(in_force.get, ("preset", "cache_strategy", "subscription_pings")))

    def needs_a_secret(self) -> bool:
        """Whether only a process that was started from the user's shell can start it."""
        unused = set() if self.server.server_keys else set(KEY_VARIABLES)
        in_the_way_out = has_password(self.network) or has_aws_secret(self.network)
        return in_the_way_out or any(map(self._environ.get, SECRET_VARIABLES - unused))

    def log_of(self, url: str) -> Path:
        return self.registry.folder / f"{url.rpartition(':')[2]}.log"

    @contextmanager
    def lock(self) -> Iterator[None]:
        folder = self.registry.folder
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise CannotStart(f"{folder.parent}: {error.strerror}; choose another --data-dir") from None
        with self.registry.lock():
            yield

    def _start_on_a_free_port(self) -> RunningProxy:
        reserved = self.registry.reserved()
        ours = [Address.parse(url.removeprefix("http://")) for url, of in reserved.items() if of == self.fingerprint]
        others = (address for port in _PORTS if (address := Address("127.0.0.1", port)).url not in reserved)
        for address in chain(ours, others):
            try:
                return self._start(address)
            except CannotStart as error:
                if "already in use" not in str(error):
                    raise
        raise CannotStart(f"no port from {_PORTS[0]} to {_PORTS[-1]} is free; choose one with --listen")

    def _start(self, address: Address) -> RunningProxy:
        # The server's own check, without the wait for it to load.
        try:
            listen(address).close()
        except GuruError as error:
            raise CannotStart(str(error)) from None
        path = self.log_of(address.url)
        with path.open("wb" if path.exists() and path.stat().st_size > _LARGEST_LOG else "ab") as log:
            earlier = log.tell()
            process = subprocess.Popen(
                [*THIS_PROGRAM, "serve"],
                env=self._environ | {"LISTEN_ADDR": str(address), ON_DEMAND: "1"},
                cwd=self.registry.folder.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=_DETACHED,
            )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while process.poll() is None:
            if entry := self.registry.at(address.url):
                retirement.note_started(self.registry, entry)
                return entry
            if time.monotonic() > deadline:
                process.kill()
                raise CannotStart(f"it was not ready after {_PATIENCE_SECONDS} s; see {path}")
            time.sleep(0.05)
        *_, last = ["it gave no reason", *path.read_bytes()[earlier:].decode(errors="replace").strip().splitlines()]
        raise CannotStart(f"{last.removeprefix('context-guru-proxy: ')}. Its log is {path}")
