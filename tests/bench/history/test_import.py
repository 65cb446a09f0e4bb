import json
import os
import time
from dataclasses import replace

import pytest

from bench.history.importer import Importer
from bench.history.readers import History
from dashboard.capture.writer import write
from dashboard.inventory.models import Carried, ToolUse
from dashboard.models import Request
from proxy.caller import LOCAL_TENANT
from proxy.outcome import Outcome
from proxy.pricing import Prices
from proxy.usage import Usage
from tests.support.agent import Agent
from tests.support.product import Product
from tests.support.transcripts import SOME_USAGE, START, ClaudeCodeLog, CodexLog, write_lines

database = pytest.mark.django_db(databases=["metrics"])


def imported(*paths):
    importer = Importer(Prices(), kept_since=0)
    for conversation in History(paths).conversations():
        importer.add(conversation)
    return importer.totals


@database
def test_a_reply_on_three_lines_that_a_resumed_session_copies_is_one_row(tmp_path):
    log = ClaudeCodeLog()
    log.user("Hello")
    for text, output in (("a", 9), ("b", 9), ("c", 159)):
        log.assistant("m1", text, replace(SOME_USAGE, output_tokens=output))
    first = write_lines(tmp_path / "first.jsonl", log.records)
    resumed = write_lines(tmp_path / "resumed.jsonl", [line | {"sessionId": "s2"} for line in log.records])
    os.utime(first, (1, 1))
    assert imported(tmp_path).added == 1
    again = imported(resumed)
    assert (again.added, again.already_imported) == (0, 1)
    row = Request.objects.get()
    assert (row.session_id, row.output_tokens, row.imported, row.net_saved_usd) == ("s1", 159, True, 0)
    assert row.cost_usd == pytest.approx((10 * 2 + 3000 * 0.2 + 200 * 2.5 + 159 * 10) / 1e6)


@database
def test_idle_gaps_and_the_cause_of_each_cache_miss_are_stored(tmp_path):
    log = ClaudeCodeLog()
    hit, miss = Usage(cache_read=9000), Usage(cache_write=9000)
    for_an_hour = replace(miss, cache_write_1h=9000)
    for number, (gap, usage) in enumerate([(0, miss), (60, hit), (400, for_an_hour), (400, miss)]):
        log.at += gap
        log.user("Go on")
        log.assistant(f"m{number}", usage=usage)
    imported(write_lines(tmp_path / "t.jsonl", log.records))
    assert list(Request.objects.order_by("ts").values_list("gap_ms", "cache_miss_reason")) == [
        (None, "cold_start"),
        (60_000, "hit"),
        (400_000, "ttl_expiry"),
        (400_000, "unknown"),
    ]


@database
def test_a_model_with_no_price_is_stored_as_unpriced(tmp_path):
    log = ClaudeCodeLog()
    log.assistant("m1", model="x-5.4-mini")
    assert imported(write_lines(tmp_path / "t.jsonl", log.records)).unpriced == {"x-5.4-mini": 1}
    assert Request.objects.get().cost_usd is None


@database
def test_requests_that_share_a_reply_id_are_each_stored_once_whenever_they_are_imported(tmp_path):
    log = ClaudeCodeLog()
    for count, size in enumerate((100, 100, 200, 300), 1):
        log.at += count % 2
        log.user("Go on")
        log.assistant("x", f"Reply {count}", Usage(size))
        assert imported(write_lines(tmp_path / "t.jsonl", log.records)).added == 1
    Request.objects.all().delete()
    assert imported(tmp_path).added == 0


@database
def test_what_release_0_1_0_imported_is_not_added_again(tmp_path):
    codex, claude = CodexLog(), ClaudeCodeLog()
    codex.say("assistant", "Hi")
    codex.add("token_usage_record", {"response_id": "resp_1", "usage": {"input_tokens": 500}})
    codex.usage(Usage(500))
    claude.assistant("m1", usage=Usage(100))
    advisor = {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 9000}
    claude.records[-1]["message"]["usage"]["iterations"] = [advisor]
    # That release made its own ids for Codex, and saw no advisor.
    stored = {"codex_19baf59fa32a4280b732d554b4625760": 500, "m1": 100}
    common = {"ts": START * 1000, "tenant_id": LOCAL_TENANT, "imported": True}
    write([Outcome(**common, response_id=name, usage=Usage(size)) for name, size in stored.items()])
    Request.objects.all().delete()
    totals = imported(
        write_lines(tmp_path / "a.jsonl", codex.records), write_lines(tmp_path / "b.jsonl", claude.records)
    )
    assert (totals.added, totals.already_imported) == (0, 2)


@database
def test_a_compaction_with_no_reply_id_is_known_by_its_usage_once_proxied(tmp_path):
    log = ClaudeCodeLog(isSidechain=True, agentId="model-calls")
    for size in (7000, 8000):
        log.add("attachment", attachment={"type": "model_call", "came": {"usage": {"input_tokens": size}}})
    write([Outcome(ts=START * 1000, tenant_id=LOCAL_TENANT, session_id="s1", response_id="m1", usage=Usage(7000))])
    totals = imported(write_lines(tmp_path / "calls.jsonl.record", log.records))
    assert (totals.added, totals.already_proxied) == (1, 1)


@database
def test_recorded_tool_schemas_and_skills_fill_the_inventory(tmp_path):
    log = ClaudeCodeLog()
    log.user("Hello")
    listing = "The following skills are available for use with the Skill tool:\n\n- deploy: Ships the site.\n"
    rendered = [{"content": f"<system-reminder>\n{listing}</system-reminder>"}]
    log.add("attachment", attachment={"type": "skill_listing"}, rendered=rendered)
    tools = [{"name": name, "description": "Does it.", "input_schema": {}} for name in ("Skill", "mcp__db__query")]
    log.add("api-request-shape", shapeHash="h", shape={"system": "Be brief.", "tools": tools})
    log.assistant("m1", {"type": "tool_use", "id": "c", "name": "Skill", "input": {"skill": "deploy"}})
    imported(write_lines(tmp_path / "t.jsonl", log.records))
    carried = Carried.objects.get()
    assert {"Skill", "mcp__db__query", "deploy"} <= {entry.name for entry in carried.toolbox.read_entries()}
    assert carried.rate == pytest.approx(0.2e-6)
    assert list(ToolUse.objects.values_list("name", "skill")) == [("Skill", "deploy")]


def test_the_command_adds_only_what_the_proxy_has_not_seen_and_warns_of_retention(provider, tmp_path):
    with Product("--dashboard", "--dashboard-retention", "0", upstream=provider.url) as product:
        claude = Agent(provider, product.url, stream=False)
        claude_log = ClaudeCodeLog(claude.session, at=time.time() - 100 * 86400)
        claude_log.user("The secret plan")
        claude_log.assistant("long-ago")
        claude_log.at = time.time()
        claude_log.user("Hello")
        claude_log.assistant(json.loads(claude.turn("Hi").response.content)["id"], usage=provider.charges[-1].usage)

        codex = Agent(provider, product.url, "responses")
        codex.turn("Hi")
        codex_log = CodexLog(codex.session, at=time.time() - 600)
        for usage in (Usage(500, output_tokens=3), provider.charges[-1].usage):
            codex_log.say("user", "Hello")
            codex_log.say("assistant", "Hi")
            codex_log.usage(usage)
        write_lines(tmp_path / "claude.jsonl", claude_log.records)
        write_lines(tmp_path / "codex.jsonl", codex_log.records)
        product.wait_for("/api/stats", lambda stats: stats["requests"] == 2)

        # Flags win over the variable, which here names another folder.
        product.env["DATA_DIR"] = str(tmp_path / "elsewhere")
        done = product.run("context-guru", "import", tmp_path, "--data-dir", product.data_dir)
        assert "Imported 2 requests" in done.stdout
        assert "2 proxied" in done.stdout
        assert "will remove 1 imported request." in done.stderr
        stats = product.get("/api/stats")
        assert (stats["requests"], stats["imported_requests"]) == (4, 2)
        assert not (tmp_path / "elsewhere").exists()
        assert not any(b"secret plan" in file.read_bytes() for file in product.data_dir.iterdir() if file.is_file())
