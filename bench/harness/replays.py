"""A replay as a run: each session is a task, and each preset an arm. No model answered, so there is no reward."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from bench.harness.files import TaskRow, read_summary, rows_files, write_run
from bench.history.replay import Bill, Replayed
from proxy.errors import BadOption
from proxy.usage import Usage

DATASET = "replay"
DIRECT = "direct"
"""The arm with no proxy."""


def prepare_folder(folder: Path) -> None:
    """Fails before the replay rather than after it, and never lets it overwrite a harness's own files."""
    summary = read_summary(folder)
    if (summary is not None or rows_files(folder)) and (summary or {}).get("dataset") != DATASET:
        raise BadOption(f"--out {folder} holds a run that is not a replay; name another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadOption(f"--out {folder}: {error.strerror}") from None


def write_replay(folder: Path, replays: Sequence[Replayed], presets: Iterable[str]) -> None:
    sessions = defaultdict(list)
    for each in replays:
        sessions[each.session].append(each)
    arms = {
        arm: [_row(parts, [each.proxied.get(arm, each.direct) for each in parts]) for parts in sessions.values()]
        for arm in (DIRECT, *presets)
    }
    configs = [
        {"config": arm, "trials": len(rows), "total_norm_cost": sum(row.norm_cost or 0.0 for row in rows)}
        for arm, rows in arms.items()
    ]
    summary = {"model": None, "price": None, "dataset": DATASET, "tasks": len(sessions), "configs": configs}
    write_run(folder, arms, summary)


def _title(first: Replayed) -> str:
    """The id comes last, and whole, since it keeps two sessions apart."""
    day = f"{datetime.fromtimestamp(first.first_at).astimezone():%Y-%m-%d %H:%M}"
    return " ".join(filter(None, (first.project[:40], day, first.session)))


def _row(parts: Sequence[Replayed], bills: Sequence[Bill]) -> TaskRow:
    usage, requests = sum((bill.usage for bill in bills), Usage()), sum(part.requests for part in parts)
    cost = sum(bill.usd for bill in bills) if sum(len(part.unpriced) for part in parts) < requests else None
    return TaskRow(
        task=_title(parts[0]),
        steps=requests,
        prompt_tokens=usage.prompt,
        completion_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read,
        cache_read=usage.cache_read,
        cache_write=usage.cache_write,
        fresh_input=usage.fresh_input,
        agent_cost=cost,
        norm_cost=cost,
    )
