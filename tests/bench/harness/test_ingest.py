import io
import json
import shutil

import pytest
from django.core.management import CommandError, call_command

from bench.harness import files
from bench.simulator.stories import session
from contextguru.cli import replay
from proxy.errors import BadOption
from tests.support.api import STRANGER, fetch, get, metrics_db
from tests.support.evidence import trials, write_run
from tests.support.transcripts import START, billed, write_transcript

pytestmark = metrics_db


def ingest(*folders):
    """What the command complained of."""
    call_command("ingest_bench", *map(str, folders), stdout=io.StringIO(), stderr=(complaints := io.StringIO()))
    return complaints.getvalue()


def the_run():
    (run,) = get("benchmarks")["runs"]
    return run


def costs():
    return {arm["arm"]: arm["total_cost_usd"] for arm in the_run()["arms"]}


def test_a_run_is_a_listed_folder_or_its_child_and_no_deeper(tmp_path):
    for folder in ("jobs/a", "jobs/b", "jobs/old/c", "alone"):
        write_run(tmp_path / folder, off=trials())
    ingest(tmp_path / "jobs", tmp_path / "alone", tmp_path / "jobs/a")
    assert sorted(run["name"] for run in get("benchmarks")["runs"]) == ["a", "alone", "b"]


def test_a_deleted_run_goes_when_the_folder_that_held_it_is_scanned(tmp_path):
    for folder in ("jobs/a", "jobs/b", "jobs/old/c", "unmounted/d"):
        write_run(tmp_path / folder, off=trials())
    ingest(tmp_path / "jobs", tmp_path / "jobs/old", tmp_path / "unmounted")
    for folder in ("jobs/b", "unmounted"):
        shutil.rmtree(tmp_path / folder)
    ingest(tmp_path / "jobs", tmp_path / "unmounted")
    assert sorted(run["name"] for run in get("benchmarks")["runs"]) == ["a", "c", "d"]


def test_ingesting_again_replaces_a_run_and_keeps_its_id(tmp_path):
    ingest(write_run(tmp_path, {"model": "m", "dataset": "d"}, off=trials(), gone=trials()))
    first = the_run()
    (tmp_path / "rows-gone.json").unlink()
    ingest(write_run(tmp_path, off=trials(4)))
    assert costs() == {"off": 2.0}
    assert (the_run()["id"], first["model"], first["dataset"]) == (first["id"], "m", "d")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'[{"task": "t',
        b"{}",
        b"[1]",
        b'[{"reward": 1}]',
        b'[{"task": "t", "agent_cost": -1}]',
        b"\xff",
        b"[" * 9999,
    ],
    ids=lambda content: ascii(content[:20]),
)
def test_a_rows_file_that_cannot_be_read_is_named_and_what_it_gave_before_is_kept(tmp_path, content):
    ingest(write_run(tmp_path, off=trials(), economy=trials(cost=0.4)))
    (write_run(tmp_path, off=trials(cost=1)) / "rows-economy.json").write_bytes(content)
    assert "rows-economy.json" in ingest(tmp_path)
    assert costs() == {"off": 10.0, "economy": pytest.approx(4.0)}
    assert "rows-economy.json" in the_run()["skipped"][0]


def test_a_run_of_which_nothing_can_be_read_stays_as_it_was(tmp_path, monkeypatch):
    ingest(write_run(tmp_path, {"model": "m"}, off=trials()))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 5)
    with pytest.raises(CommandError, match="nothing was ingested"):
        ingest(tmp_path)
    assert (costs(), the_run()["model"]) == ({"off": 5.0}, "m")


def test_a_broken_summary_a_missing_folder_and_a_second_run_of_one_name_are_each_named(tmp_path):
    (write_run(tmp_path / "a/run", off=trials()) / "summary.json").write_text("[")
    write_run(tmp_path / "b/run", off=trials(1))
    complaints = ingest(tmp_path / "a", tmp_path / "b", tmp_path / "nowhere")
    assert all(name in complaints for name in ("summary.json", "b/run", "nowhere"))
    assert (costs(), the_run()["summary"]) == ({"off": 5.0}, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path, encoding):
    text = json.dumps(trials(task="größe"), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "rows-off.json").write_bytes(text.encode(encoding))
    ingest(tmp_path)
    assert costs() == {"off": 5.0}
    assert get(f"benchmarks/{the_run()['id']}/tasks")["tasks"][0]["task"] == "größe"


def test_refresh_scans_the_configured_folders_and_only_the_operator_may_look(tmp_path, settings):
    settings.DASHBOARD = settings.DASHBOARD.model_copy(update={"dashboard_bench_dirs": (tmp_path,)})
    write_run(tmp_path / "run", off=trials(), economy=trials())
    assert fetch("benchmarks", {"refresh": 1}, **STRANGER).status_code == 403
    assert get("benchmarks") == {"runs": []}
    scanned = get("benchmarks", refresh=1)
    assert (scanned["ingested_runs"], scanned["ingested_tasks"]) == (1, 20)
    assert fetch(f"benchmarks/{the_run()['id']}/tasks", **STRANGER).status_code == 403
    assert fetch(f"benchmarks/{10**30}/tasks").status_code == 404


def test_a_replay_is_a_run_that_shows_cost_only(tmp_path, capsys):
    transcript = write_transcript(tmp_path / "t.jsonl", billed(session(0, START, tasks=1)[0]))
    write_run(out := tmp_path / "out", {"dataset": "replay"}, stale=trials())
    replay.main([str(transcript), "--preset", "economy", "--json", "--out", str(out)])
    printed = json.loads(capsys.readouterr().out)["presets"]["economy"]
    ingest(out)
    direct, economy = the_run()["arms"]
    assert the_run()["cost_only"]
    assert (direct["solved"], direct["cost_per_solve_usd"]) == (None, None)
    assert direct["total_cost_usd"] == pytest.approx(printed["baseline_usd"])
    assert economy["cost_change"]["pct"] == pytest.approx(-printed["saved_pct"])


def test_a_replay_does_not_overwrite_a_harness_run(tmp_path):
    with pytest.raises(BadOption, match="not a replay"):
        replay.main([str(tmp_path), "--out", str(write_run(tmp_path, direct=trials()))])
