"""The proxies that have served from a data directory, so that a command can find and reuse one."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Self, get_args

import psutil
from filelock import FileLock
from pydantic import BaseModel, SecretStr, ValidationError

from contextguru.agent_setup.aws import aws_digest
from contextguru.agent_setup.network import way_out
from contextguru.json_files import encoded, read_bytes, replace_file
from contextguru.options import GROUPS, LogOptions, ServerOptions, from_environment, variable_of
from proxy.errors import GuruError

OPTION_VARIABLES = {variable_of(model, name) for model in GROUPS.values() for name in model.model_fields}
SECRET_VARIABLES = {
    variable_of(model, name)
    for model in GROUPS.values()
    for name, field in model.model_fields.items()
    if SecretStr in get_args(field.annotation)
}
SERVICE_VARIABLES = {"DATABASE_URL", "REDIS_URL", "PUBLIC_URL", "WORKERS", "UPSTREAMS"}
"""In a developer's shell these are meant for their own application, so a proxy on demand does not inherit them."""
# These do not make a proxy another one, or are compared with what it has in force.
ON_DEMAND = "CONTEXT_GURU_ON_DEMAND"
"""Set for a proxy that `run` or `install` starts, and that they and `stop` may therefore end."""
_NOT_IN_FINGERPRINT = {"listen", "idle_exit", "data_dir", "preset", "cache_strategy"}
_NOT_IN_FINGERPRINT |= {"starting_preset", "starting_cache_strategy", "default_cache_strategy"}


def fingerprint(environ: Mapping[str, str]) -> str:
    """Differs between proxies whose version, options, option files, company proxy or AWS credentials do."""
    digest = hashlib.sha256(repr((version("context-guru"), way_out(environ), aws_digest(environ))).encode())
    for model in GROUPS.values():
        if model is LogOptions:
            continue
        for name, value in from_environment(model, environ):
            if name in _NOT_IN_FINGERPRINT or variable_of(model, name) in SECRET_VARIABLES:
                continue
            is_document = value and name in ("config", "model_prices")
            digest.update(repr((name, read_bytes(value.expanduser()) if is_document else value)).encode())
    return digest.hexdigest()[:16]


class RunningProxy(BaseModel):
    url: str
    pid: int
    started: float
    """With the pid, this names one process."""
    fingerprint: str
    on_demand: bool
    upstreams: dict[str, str]
    aws: str = ""
    """A digest of the region and credentials that it was given for Bedrock."""

    @classmethod
    def of_this_process(cls) -> Self:
        server = from_environment(ServerOptions, os.environ)
        return cls(
            url=server.listen.url,
            pid=os.getpid(),
            started=psutil.Process().create_time(),
            fingerprint=fingerprint(os.environ),
            on_demand=bool(server.idle_exit or os.environ.get(ON_DEMAND)),
            upstreams=server.base_urls,
            aws=aws_digest(os.environ),
        )

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # A dying process holds its port until its last thread has ended.
            has_ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
            if abs(process.create_time() - self.started) < 2 and not has_ended:
                return process
        return None


class Registry:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir.expanduser().absolute() / "proxies"

    def lock(self) -> FileLock:
        """Held while a proxy is chosen, started or retired."""
        return FileLock(self.folder / "start.lock")

    def announce(self) -> None:
        entry = RunningProxy.of_this_process()
        # A proxy that cannot be found by its file can still be used with --url.
        with suppress(GuruError):
            replace_file(self.folder / f"{entry.url.rpartition(':')[2]}.json", encoded(entry.model_dump()))

    def entries(self) -> list[RunningProxy]:
        """Newest first, those that have stopped included."""
        found = []
        for path in self.folder.glob("*.json"):
            with suppress(OSError, ValidationError):
                found.append(RunningProxy.model_validate_json(path.read_bytes()))
        return sorted(found, key=lambda entry: -entry.started)

    def running(self) -> list[RunningProxy]:
        return [entry for entry in self.entries() if entry.process()]

    def at(self, url: str) -> RunningProxy | None:
        return next((entry for entry in self.running() if entry.url == url), None)

    def reserve(self, settings: Path, url: str, fingerprint: str) -> None:
        """An installation keeps its port while its proxy is not running."""
        replace_file(self._reservation(settings), encoded({"url": url, "fingerprint": fingerprint}))

    def release(self, settings: Path) -> None:
        with suppress(OSError):
            self._reservation(settings).unlink()

    def reserved(self) -> dict[str, str]:
        """Fingerprints by URL."""
        found = {}
        for path in self.folder.glob("*.reserved"):
            with suppress(OSError, ValueError, LookupError):
                reservation = json.loads(path.read_bytes())
                found[reservation["url"]] = reservation["fingerprint"]
        return found

    def _reservation(self, settings: Path) -> Path:
        return self.folder / f"{hashlib.sha256(os.fsencode(settings)).hexdigest()[:16]}.reserved"


def stop(entry: RunningProxy) -> None:
    """Replies under way are finished first."""
    if process := entry.process():
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + 10
    while entry.process() and time.monotonic() < deadline:
        time.sleep(0.05)
