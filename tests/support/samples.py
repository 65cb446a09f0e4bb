"""Tool outputs that some component is sure to shrink."""

from bench.simulator.replies import Call
from proxy.markers import EXPAND_TOOL, MARKER


def search_hits(tag="value"):
    return "\n".join(f"src/billing/invoices/rendering/totals.py:{line}:{tag} = {line}" for line in range(1, 60))


SEARCH_HITS = search_hits()
PYTEST_RUN = (
    "============================= test session starts ==============================\n"
    "collected 80 items\n\n"
    + "".join(f"tests/test_totals.py::test_case_{case} PASSED [{case:3}%]\n" for case in range(80))
    + "\n============================== 80 passed in 1.20s ==============================\n"
)


def expand(text):
    """A call of the recovery tool for the first marker in the text."""
    return Call(EXPAND_TOOL, {"id": MARKER.search(text)[1]})
