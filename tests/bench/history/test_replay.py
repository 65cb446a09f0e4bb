import json
import random
from dataclasses import replace
from unittest.mock import Mock

import pytest

from bench.history.offline import OfflineProxy
from bench.history.player import Player
from bench.history.readers import History
from bench.history.reconstruction import reconstruct
from bench.history.replay import replay
from bench.history.report import build_report
from bench.simulator.exchange import Answer, Request
from bench.simulator.provider import Provider
from bench.simulator.replies import Text
from bench.simulator.stories import session
from bench.simulator.stories.codebase import Codebase
from bench.simulator.stories.writers import ClaudeCodeWriter, CodexWriter
from contextguru.cli import replay as command
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.pricing import Prices
from tests.support.agent import long_log
from tests.support.transcripts import START, ClaudeCodeLog, billed, write_lines, write_transcript

PRICES = Prices()
CUTTING = {"cut": Config(pipeline=("collapse",))}


def through_a_transcript(folder, conversation):
    (found,) = History([write_transcript(folder / "t.jsonl", conversation)]).conversations()
    return found


def edits_a_line_from_a_long_output(kind, model):
    writer = kind(Codebase("storefront"), random.Random(0), model, START)
    log = long_log(600)
    quoted = log.splitlines()[300]
    writer.ask("Change step 300.")
    writer.run("", "./describe-steps", log)
    writer.edit("", next(iter(writer.codebase.files)), quoted, f"{quoted}\nstep 300b")
    writer.reply(Text("Done."))
    return writer.conversation


def run(capsys, *arguments):
    command.main([str(argument) for argument in arguments])
    return capsys.readouterr().out


@pytest.mark.parametrize(("seed", "scale", "ttl"), [(0, 1.6, "1h"), (1, 1.2, "5m"), (2, 1.0, "5m")])
def test_the_prefix_tokenizer_and_lifetime_are_learnt_from_the_recorded_usage(tmp_path, seed, scale, ttl):
    found = through_a_transcript(tmp_path, billed(session(seed, START, tasks=2)[0], token_scale=scale, cache_ttl=ttl))
    rebuilt, replayed = reconstruct(found), replay(found, {}, PRICES)
    assert (rebuilt.token_scale, rebuilt.cache_ttl) == (pytest.approx(scale, abs=0.01), ttl)
    assert replayed.direct.usd == pytest.approx(replayed.recorded_usd, rel=0.02)


def test_a_prefix_that_another_session_had_cached_is_not_billed_as_a_write(tmp_path):
    recorded = billed(session(1, START, tasks=1)[0])
    first = recorded.turns[0]
    warm = replace(first.usage, cache_read=5000, cache_write=first.usage.cache_write - 5000)
    first.billed = replace(first.billed, usage=warm)
    replayed = replay(through_a_transcript(tmp_path, recorded), {}, PRICES)
    assert replayed.direct.usd == pytest.approx(replayed.recorded_usd, rel=0.02)


def test_a_proxy_that_changes_nothing_saves_nothing():
    replayed = replay(session(0, START, tasks=1)[0], {"off": Config(preset="off")}, PRICES)
    assert replayed.proxied["off"] == replayed.direct
    assert replayed.direct.usd > 0


@pytest.mark.parametrize(
    ("kind", "model"),
    [(ClaudeCodeWriter, "claude-sonnet-5"), (ClaudeCodeWriter, "claude-opus-5-5"), (CodexWriter, "gpt-5.5")],
)
def test_an_edit_of_lines_that_were_cut_pays_for_their_recovery_and_shows_as_a_loss(kind, model):
    replayed = replay(edits_a_line_from_a_long_output(kind, model), CUTTING, PRICES)
    report = build_report([replayed], CUTTING, files=1, skipped={}, interrupted=False)
    result = report.presets["cut"]
    assert (result.recoveries, result.blind_edits, result.failed_conversations) == (1, 0, 0)
    assert result.worst_session.saved_usd == result.saved_usd < 0
    assert (result.sessions_with_a_loss, report.command) == (1, None)


def test_an_edit_of_lines_that_cannot_be_got_back_is_counted_as_blind():
    configs = {"cut": Config(pipeline=("collapse",), components={"collapse": {"marker_mode": "off"}})}
    bill = replay(edits_a_line_from_a_long_output(ClaudeCodeWriter, "claude-sonnet-5"), configs, PRICES).proxied["cut"]
    assert (bill.recoveries, bill.blind_edits) == (0, 1)


def test_what_a_proxy_spends_between_requests_is_on_its_bill(monkeypatch):
    ping = b'{"model": "claude-sonnet-5", "max_tokens": 0, "messages": [{"role": "user", "content": "Hi"}]}'

    def wait_until(self, moment):
        self.clock.set(moment)
        self.upstream(Request("/v1/messages", ping))

    monkeypatch.setattr(OfflineProxy, "wait_until", wait_until)
    replayed = replay(session(1, START, tasks=1)[0], {"off": Config(preset="off")}, PRICES)
    assert replayed.proxied["off"].usd - replayed.direct.usd == pytest.approx((replayed.requests + 1) * 4 * 2e-6)


def test_a_conversation_that_fails_under_a_preset_saves_nothing(monkeypatch):
    monkeypatch.setattr(OfflineProxy, "send", lambda self, request: Answer([b"{}"], 500))
    replayed = replay(session(0, START, tasks=1)[0], CUTTING, PRICES)
    assert replayed.proxied["cut"] == replace(replayed.direct, failed=True)


@pytest.mark.parametrize("seed", [1, 2, 3], ids=["plain", "codex", "bound"])
def test_the_proxys_own_claim_is_close_to_the_difference_between_the_two_bills(seed):
    conversation, outcomes, bills = session(seed, START, tasks=2)[0], [], []
    for preset in ("off", "economy"):
        provider = Provider(clock := VirtualClock())
        proxy = OfflineProxy(provider.answer, clock, config=Config(preset=preset), prices=PRICES, sink=outcomes.append)
        player = Player(conversation, provider, proxy.send)
        for turn in player:
            proxy.wait_until(turn.at)
            player.play(turn)
        bills.append(provider.bill)
    assert sum(outcome.money.cost_usd for outcome in outcomes) == pytest.approx(sum(bills))
    claimed = sum(outcome.money.baseline_cost_usd - outcome.money.cost_usd for outcome in outcomes)
    # The proxy scales its counts to the whole prompt, of which the two sides count the tools differently.
    assert claimed == pytest.approx(bills[0] - bills[1], rel=0.1)


@pytest.fixture
def folder(tmp_path):
    for seed in (1, 2):
        write_transcript(tmp_path / f"{seed}.jsonl", billed(session(seed, START, tasks=1)[0]))
    unknown = ClaudeCodeLog("[red]odd")
    unknown.user("Hello")
    unknown.assistant("m1", model="[bold]x-5.4-mini")
    unknown.add("invented-next-year")
    write_lines(tmp_path / "unknown.jsonl", unknown.records)
    return tmp_path


def test_the_report_as_json_adds_up_and_names_the_best_preset(capsys, folder):
    report = json.loads(run(capsys, folder, "--preset", "safe", "--preset", "economy", "--json"))
    safe, economy = report["presets"].values()
    assert 0 < safe["saved_usd"] < economy["saved_usd"] < report["recorded_usd"]
    assert economy["saved_usd"] == pytest.approx(sum(each["saved_usd"] for each in economy["agents"].values()))
    assert economy["worst_session"]["saved_pct"] == min(each["saved_pct"] for each in economy["agents"].values())
    assert abs(report["fit"]["error_pct"]) < 2
    assert report["command"] == "context-guru-proxy --dashboard --preset economy"
    assert (report["unpriced_requests"], report["skipped"]) == ({"[bold]x-5.4-mini": 1}, {"unknown_records": 1})


def test_the_printed_report_says_what_was_left_out(capsys, folder):
    text = " ".join(run(capsys, folder, "--preset", "safe").split())
    for words in ("in 3 sessions", "worst session", "1 request to [bold]x-5.4-mini", "1 record of an", "--preset safe"):
        assert words in text


def test_an_empty_folder_is_reported(capsys, tmp_path):
    assert "No Claude Code or Codex request was found" in run(capsys, tmp_path)
    assert json.loads(run(capsys, tmp_path, "--json"))["skipped"] == {"empty_folders": 1}


def test_an_interrupted_replay_reports_what_it_had_done(capsys, folder, monkeypatch):
    def once(*arguments, **options):
        monkeypatch.setattr(command, "replay", Mock(side_effect=KeyboardInterrupt))
        return replay(*arguments, **options)

    monkeypatch.setattr(command, "replay", once)
    with pytest.raises(SystemExit):
        run(capsys, folder, "--preset", "safe", "--json")
    report = json.loads(capsys.readouterr().out)
    assert (report["interrupted"], report["sessions"]) == (True, 1)
