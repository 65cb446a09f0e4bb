import gzip
import json

import pytest
from django.db import connections

from dashboard import health
from dashboard.coldstore.eviction import Eviction
from dashboard.coldstore.options import ColdOptions
from dashboard.options import DashboardOptions
from proxy.clock import VirtualClock
from tests.support.servers import require

NOW = 1_800_000_000_000


class Cold:
    """The real rclone on a local directory, behind a script with which a test can break it."""

    def __init__(self, settings, home):
        self.settings, self.remote, self.program = settings, home / "remote", home / "rclone"
        self.rclone, self.calls = require("rclone"), home / "calls"
        self.program.touch(0o700)
        self.behave()
        self.configure()

    def behave(self, first=""):
        """`first` is a line of shell that runs ahead of rclone."""
        # Collecting garbage is a third of so short a run.
        self.program.write_text(f'#!/bin/sh\necho "$1" >> {self.calls}\n{first}\nGOGC=off exec {self.rclone} "$@"\n')

    def go_down(self):
        self.behave("echo 'connection refused' >&2; exit 1")

    def configure(self, **options):
        ours = {"archive_remote": str(self.remote), "rclone": str(self.program), "dashboard_disk_high": -1}
        self.settings.COLD_STORAGE = ColdOptions(**ours | options)

    def enforce(self, **retention):
        options = DashboardOptions(**{"dashboard_retention": 0} | retention)
        Eviction(options, self.settings.COLD_STORAGE, VirtualClock(NOW / 1000), pause_s=0).enforce()

    @property
    def objects(self):
        """The requests in each, by its path."""
        found = sorted(path for path in self.remote.rglob("*.gz") if path.is_file())
        return {
            str(path.relative_to(self.remote)): [
                json.loads(row) for row in gzip.decompress(path.read_bytes()).splitlines()
            ]
            for path in found
        }


@pytest.fixture
def cold(settings, tmp_path):
    yield Cold(settings, tmp_path)
    health.working("archive")
    connections.close_all()
