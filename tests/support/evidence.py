"""Benchmark runs on disk, and the requests of a holdout."""

import json
import random
from dataclasses import replace

from tests.support.outcomes import now_ms, outcome

EXPERIMENT = "economy:1a2b3c4d:0.5"


def trials(count=10, *, cost=0.5, solved=5, **fields):
    rows = [{"task": f"t{n}", "reward": int(n < solved), "agent_cost": cost, "exception": False} for n in range(count)]
    return [row | fields for row in rows]


def write_run(folder, summary=None, **arms):
    folder.mkdir(parents=True, exist_ok=True)
    for arm, rows in arms.items():
        (folder / f"rows-{arm}.json").write_text(json.dumps(rows))
    if summary is not None:
        (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def billed(usd, arm, session, *, without=None, **fields):
    """One request of an experiment. `without` is what the per-request estimate says that it would have cost."""
    row = outcome(**{"experiment": EXPERIMENT, "arm": arm, "session_id": session, "components": ()} | fields)
    return replace(row, money=replace(row.money, cost_usd=usd, baseline_cost_usd=without or usd))


def experiment(sessions, *, price=1.0, steps=2, spread=0.2, **fields):
    """Treatment multiplies a request's cost by `price`, and takes `steps` requests where control takes two."""
    rng, start, rows = random.Random(1), now_ms() - 60_000 * sessions, []
    for number in range(sessions):
        arm, usd = rng.choice(["control", "treatment"]), rng.lognormvariate(0, spread)
        for step in range(2 if arm == "control" else steps):
            own = {"ts": start + 60_000 * number + step, "user_prompt": not step, "tool_results": step} | fields
            session = f"{fields.get('experiment', '')}s{number}"
            rows.append(billed(usd if arm == "control" else usd * price, arm, session, without=usd, **own))
    return rows
