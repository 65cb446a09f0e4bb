from collections import OrderedDict

import pytest

from dashboard.capture.recent import recent_edits


@pytest.fixture(autouse=True)
def no_recent_edits(monkeypatch):
    """Tests reuse session names, and the edits in memory outlast a test's rows."""
    monkeypatch.setattr(recent_edits, "_edits", OrderedDict())
