"""What a release stored opens, whole, in this version."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from contextguru.agent_setup.installation import Installation, record_of
from contextguru.remembered import remembered
from tenants.services.configs import validated
from tests.stored.save import DATABASES, EMAIL, managed
from tests.support.hosted import MANAGER, Hosted

RELEASES = sorted(path.parent for path in Path(__file__).with_name("stored").glob("*/expected.json.gz"))


def stored_by(release, provider):
    service = Hosted("--dashboard", "--dashboard-content", "--dashboard-retention", "0", upstream=provider.url)
    service.data_dir.mkdir()
    for name in DATABASES:
        (service.data_dir / f"{name}.db").write_bytes(gzip.decompress((release / f"{name}.db.gz").read_bytes()))
    return service, json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))


def restored_from(release, provider):
    service, expected = stored_by(release, provider)
    shutil.rmtree(service.data_dir)
    assert service.run("context-guru", "restore", release / "backup").stderr == ""
    return service, expected


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize("opened", [stored_by, restored_from])
def test_an_account_its_history_and_its_running_threads_survive_an_upgrade(release, opened, provider):
    service, expected = opened(release, provider)
    with service:
        http = service.sign_in(EMAIL)
        stats = http.get("/api/stats").json()
        assert {name: stats[name] for name in expected["stats"]} == pytest.approx(expected["stats"])
        assert http.get("/api/adapt").json()["cache_strategy"] == expected.get("cache_strategy", "none")
        if was := expected.get("managed"):
            assert managed(service.sign_in(MANAGER), **was["asked"]) == was["shown"]
        oldest = http.get("/api/requests?reason=compacted").json()["requests"][-1]
        assert "value = 57" in http.get(f"/api/requests/{oldest['id']}").json()["request"]["content"][0]["before"]
        token = http.post("/api/me/tokens", json={"label": "after the upgrade"}).json()["token"]
        for thread in expected["threads"]:
            service.http.post(
                thread["path"], content=thread["body"], headers=thread["headers"] | {"x-context-guru-token": token}
            )
            assert provider.last.raw.decode() == thread["forwarded"] != thread["body"]


def test_what_an_account_spent_on_requests_that_0_1_0_had_removed_is_in_its_totals(provider):
    service, expected = stored_by(Path(__file__).with_name("stored") / "0.1.0", provider)
    with closing(sqlite3.connect(service.data_dir / "metrics.db")) as metrics, metrics:
        for table in (
            "dashboard_requestcomponent",
            "dashboard_requestcontent",
            "inventory_carried",
            "inventory_tooluse",
        ):
            metrics.execute(f"DELETE FROM {table} WHERE request_id <= 4")
        assert metrics.execute("DELETE FROM dashboard_request WHERE id <= 4").rowcount == 4
    with service:
        http = service.sign_in(EMAIL)
        stats, listed = http.get("/api/stats").json(), http.get("/api/requests").json()

    for name in ("requests", "cost_usd", "total_saved_usd"):
        assert stats[name] == pytest.approx(expected["stats"][name]), name
    assert (listed["total"], listed["requests_since"]) == (stats["requests"] - 4, listed["requests"][-1]["ts"])


EARLIER_DOCUMENT = """# Ours
preset: general
observe: {workers: 2}
store: {ttl_seconds: 5}
cache: {strategy: 5-min-ping, head_ttl_min_bytes: 4000}
components:
  extract_llm: {strategy: deterministic, fire_on: size}
  dedup: {marker_mode: off}
  extract: {trigger: {min_output_tokens: 900}}
  summarize: {keep_first: 2, trigger: {min_request_tokens: 9000, min_messages: 3}}
"""


@pytest.mark.parametrize("from_a_backup", [False, True])
def test_what_0_1_0_stored_with_removed_options_still_applies(provider, tmp_path, from_a_backup):
    release = Path(__file__).with_name("stored") / "0.1.0"
    service, _ = stored_by(release, provider)
    default, when = "expand: {fixed_restore: true}\npreset: off", "2026-01-01 00:00:00Z"
    rule = {"name": "Days", "windows": [{"start": "09:00", "end": "17:00"}]}
    earlier_rule = rule | {"predictor_threshold": 0.0, "one_hour_on_wait": False}
    if from_a_backup:
        shutil.rmtree(service.data_dir)
        backup = shutil.copytree(release / "backup", tmp_path / "backup")
        rows = [json.loads(line) for line in gzip.decompress((backup / "default.jsonl.gz").read_bytes()).splitlines()]
        rows = [row for row in rows if row["model"] != "tenants.service"]
        next(row for row in rows if row["fields"].get("email") == EMAIL)["fields"]["config_yaml"] = EARLIER_DOCUMENT
        rows.append({"model": "tenants.service", "pk": 1, "fields": {"default_config": default}})
        rows.append({"model": "strategies.strategy", "pk": "s", "fields": {"settings": earlier_rule}})
        (backup / "default.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
        manifest = json.loads((backup / "backup.json").read_text())
        manifest["rows"]["default"] = len(rows)
        (backup / "backup.json").write_text(json.dumps(manifest))
        assert service.run("context-guru", "restore", backup).stderr == ""
    else:
        with closing(sqlite3.connect(service.data_dir / "accounts.db")) as accounts, accounts:
            accounts.execute("UPDATE tenants_tenant SET config_yaml = ?", [EARLIER_DOCUMENT])
            assert accounts.execute("UPDATE tenants_service SET default_config = ?", [default]).rowcount == 1
            accounts.execute(
                "INSERT INTO strategies_strategy (id, settings, created_at, updated_at, deleted) VALUES (?,?,?,?,0)",
                ["s", json.dumps(earlier_rule), when, when],
            )
        assert service.run("context-guru", "migrate").returncode == 0
    with closing(sqlite3.connect(service.data_dir / "accounts.db")) as accounts:
        [[own]] = accounts.execute("SELECT config_yaml FROM tenants_tenant WHERE email = ?", [EMAIL])
        [[default]] = accounts.execute("SELECT default_config FROM tenants_service")
        [[settings]] = accounts.execute("SELECT settings FROM strategies_strategy WHERE id = 's'")
    service.close()

    config = validated(own, default)
    extract, extract_llm, summarize = config.build(["extract", "extract_llm", "summarize"])
    assert (config.preset, config.cache.strategy, config.cache.head_ttl_min_tokens) == ("general", "auto", 1000)
    assert (extract.min_tokens, summarize.trigger.min_request_tokens) == (900, 9000)
    assert extract_llm.min_tokens > 100_000_000, "an account that called no model must not start to"
    assert "# Ours" in own
    assert validated("", default).preset == "off"
    assert json.loads(settings) == rule


def test_names_that_0_1_0_remembered_or_installed_mean_the_same(tmp_path):
    (tmp_path / "choices.json").write_text('{"preset": "economy", "cache_strategy": "30-min-ping"}')
    record = record_of(tmp_path / "settings.json")
    record.parent.mkdir()
    variables = {"CACHE_STRATEGY": "5-min-ping", "CONTEXT_GURU_DEBUG": "1", "CONTEXT_GURU_AGENTDIET_TIMEOUT": "2m"}
    record.write_text(json.dumps({"url": "http://127.0.0.1:4000", "variables": variables}))

    assert remembered(tmp_path).cache_strategy == "auto"
    assert Installation.load(tmp_path / "settings.json").variables == {
        "CACHE_STRATEGY": "auto",
        "CG_LOG_LEVEL": "debug",
        "CONTEXT_GURU_LLM_TIMEOUT": "2m",
    }
