import time
from dataclasses import replace

import pytest

from dashboard.capture.writer import write
from tests.support.declaring import as_claude_code
from tests.support.offline import Rig


class Recorded(Rig):
    """A rig whose requests reach the dashboard."""

    def session(self, *replies, client=None, headers=None, **declaring):
        """One request for each reply, and a last one that ends the session."""
        client = client or as_claude_code(self.client(), **declaring)
        for reply in (*replies, "Done."):
            self.clock.set(self.clock.now() + 10)
            outcome = self.turn(client, reply, headers=headers).outcome
            write([replace(outcome, **self.stamp)])
            if not isinstance(reply, str):
                self.answer(client, "ok")
        return client


@pytest.fixture
def rig():
    rig = Recorded("conservative")
    rig.stamp = {}
    rig.clock.set(time.time() - 200 * 86400)
    return rig
