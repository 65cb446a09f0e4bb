from dashboard.capture.writer import write
from proxy.outcome import Parameters
from proxy.usage import Usage
from tests.support.api import get, metrics_db
from tests.support.outcomes import now_ms, outcome

pytestmark = metrics_db


def opening(tokens, **fields):
    usual = {"agent": "claude-cli", "messages": 1, "parameters": Parameters(tools=9)}
    return outcome(usage=Usage(cache_write=tokens), **usual | fields)


def window(**query):
    return get("compact-window", **query)["tokens"]


def test_the_window_follows_how_large_the_projects_own_main_threads_open():
    write([opening(150_000, thread="a:worker"), opening(150_000, agent="codex"), opening(150_000, tenant_id="other")])
    assert window() == 200_000
    write([opening(20_000, project="small"), opening(100_000, project="large"), opening(220_000, project="huge")])
    assert [window(project=name) for name in ("small", "large", "huge")] == [200_000, 260_000, None]


def test_a_sessions_context_is_that_of_its_main_thread_beside_the_baselines():
    start = now_ms()
    steps = [(160_000, 0), (40_000, 125_000), (50_000, 125_000)]
    write(
        [
            outcome(ts=start + at, usage=Usage(cache_read=tokens), baseline_more_tokens=more, compact_window=200_000)
            for at, (tokens, more) in enumerate(steps)
        ]
        + [outcome(thread="a:worker"), outcome(kind="ping"), outcome(tenant_id="other", ts=start + 9)]
    )
    found = get("sessions/session-1/context")
    sizes = [(step["tokens"], step["without_tokens"]) for step in found["steps"]]
    assert sizes == [(160_000, 160_000), (40_000, 165_000), (50_000, 175_000)]
    assert found["compact_window"] == 200_000


def test_the_window_that_claude_code_last_named_is_reported():
    start, told = now_ms(), [get("compact-window")["last_told"]]
    for at, tokens in enumerate((None, 250_000)):
        write([opening(20_000, ts=start + at, compact_window=tokens), opening(20_000, ts=start + 9, agent="codex")])
        told.append(get("compact-window")["last_told"])
    assert told == [None, 0, 250_000]
