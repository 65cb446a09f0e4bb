import json
import random
from dataclasses import replace
from itertools import accumulate
from statistics import mean
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from bench.history.comparison import compared
from bench.history.conversation import Conversation, Turn
from bench.history.offline import Direct, OfflineProxy
from bench.history.player import Player
from bench.history.readers import History
from bench.history.recording import read_recording
from bench.history.replay import Replay, current_models
from bench.history.report import _best, build_report
from bench.simulator.cache import PromptCache
from bench.simulator.provider import Provider
from bench.simulator.replies import Text
from bench.simulator.stories import session
from bench.simulator.stories.codebase import Codebase
from bench.simulator.stories.writers import ClaudeCodeWriter, CodexWriter
from contextguru.cli import replay as command
from contextguru.remembered import remembered
from proxy.cachemodel.gaps import HORIZON
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.errors import BadOption
from proxy.pricing import Prices
from proxy.usage import Billed, Usage
from tests.support.agent import long_log
from tests.support.transcripts import START, ClaudeCodeLog, CodexLog, billed, write_lines, write_transcript

PRICES = Prices()
CUTTING = {"cut": Config(pipeline=("collapse",))}


@pytest.fixture(autouse=True)
def data_dir(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DATA_DIR", str(folder := tmp_path_factory.mktemp("data")))
    return folder


def replaying(conversation, configs, **options):
    found = Replay(configs, PRICES, **options)
    found.add(conversation)
    return found


def replay(conversation, configs, **options):
    return replaying(conversation, configs, **options).results()[0]


def through_a_transcript(folder, conversation):
    (found,) = History([write_transcript(folder / "t.jsonl", conversation)]).conversations()
    return found


def edits_a_line_from_a_long_output(kind, model, log=None):
    writer = kind(Codebase("storefront"), random.Random(0), model, START)
    log = log or long_log(600)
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
    recording, replayed = read_recording(found), replay(found, {})
    assert (recording.token_scale, recording.lifetime == 3600) == (pytest.approx(scale, abs=0.01), ttl == "1h")
    assert replayed.direct.usd == pytest.approx(replayed.recorded_usd, rel=0.02)


def real_bill(conversation, config, ttl):
    """Whole requests, through the proxy's request path and keep-alive, to the simulated provider."""
    provider = Provider(clock := VirtualClock(0), PromptCache(token_scale=1.3))
    way = (
        OfflineProxy(provider.answer, clock, config=config, prices=PRICES) if config else Direct(provider.answer, clock)
    )
    player = Player(conversation, provider, way.send, cache_ttl=ttl)
    for turn in player:
        way.wait_until(turn.at)
        player.play(turn)
    way.wait_until(clock.now() + HORIZON)
    return provider.bill


@pytest.mark.parametrize(
    ("seed", "ttl"), [(1, "5m"), (1, "1h"), (2, "5m"), (3, "5m")], ids=["plain", "an hour", "codex", "bound"]
)
def test_a_replay_agrees_with_the_real_proxy_against_the_simulated_provider(tmp_path, seed, ttl):
    whole = session(seed, START, tasks=4)[0]
    pauses = list(accumulate(1500 * (number % 9 == 8) for number in range(len(whole.turns))))
    whole.turns = [replace(turn, at=turn.at + pause) for turn, pause in zip(whole.turns, pauses, strict=True)]
    configs = compared(["conservative", "economy"], ["adaptive"])
    replayed = replay(through_a_transcript(tmp_path, billed(whole, token_scale=1.3, cache_ttl=ttl)), configs)
    direct = real_bill(whole, None, ttl)
    real = {name: 100 * real_bill(whole, config, ttl) / direct for name, config in configs.items()}
    assert replayed.direct.usd == pytest.approx(direct, rel=0.02)
    assert {name: 100 * bill.usd / replayed.direct.usd for name, bill in replayed.proxied.items()} == pytest.approx(
        real, abs=1.5
    )
    assert min(real.values()) < 90


def growing(prompts, *, model="claude-opus-5-5", agent="claude-code", at=START, **names):
    """A request every ten seconds, with a hundred tokens of output."""
    messages = [{"role": role, "content": "Go on."} for _ in prompts for role in ("user", "assistant")]
    turns = [
        Turn(upto=2 * n + 1, at=at + 10 * n, model=model, billed=Billed(usage=Usage(0, 0, prompt, 0, 100)))
        for n, prompt in enumerate(prompts)
    ]
    return Conversation(
        name="c", dialect="anthropic", agent=agent, session="s", messages=messages, turns=turns, **names
    )


def test_under_economy_the_agent_compacts_earlier_and_pays_for_it():
    configs = compared(["conservative", "economy"], [])
    bills = replay(growing([30_000, 170_000, 171_000]), configs).proxied
    assert (bills["conservative"].compactions, bills["economy"].compactions) == (0, 1)
    # The summary; what is read again; three short requests; and the recorded one, now on a small prompt.
    extra = Usage(cache_read=30_000 + 3 * 52_150, cache_write=22_450, output_tokens=12_450)
    loss = PRICES.rates("claude-opus-5-5").cost(extra)
    assert bills["economy"].usd - bills["conservative"].usd == pytest.approx(loss, rel=0.01)

    long = replay(growing(range(30_000, 420_000, 1000)), configs)
    assert (long.direct.compactions, long.proxied["economy"].compactions) == (1, 3)
    assert long.proxied["economy"].usd < 0.8 * long.direct.usd
    assert replay(growing([30_000, 170_000, 171_000], agent="other"), configs).proxied["economy"].compactions == 0
    assert replay(growing([30_000, 170_000, 171_000]), configs, own_window=True).proxied["economy"].compactions == 0
    assert replay(growing([150_000, 170_000, 171_000]), configs).proxied["economy"].compactions == 0


def test_history_is_priced_and_left_whole_as_the_current_model_would_have_it():
    old = billed(session(1, START, tasks=2)[0])
    helper = growing([9000] * 300, model="claude-haiku-4-5", at=START + 99_000, subagent="a")
    models = current_models([old, growing([9000] * 150, at=START + 90_000), helper], PRICES)
    assert models == {"claude-code": "claude-opus-5-5"}
    configs = compared(["conservative"], [])
    then, now = replay(old, configs), replay(old, configs, models=models)
    assert then.proxied["conservative"].usd < then.direct.usd
    assert now.proxied["conservative"] == now.direct
    assert now.direct.usd == pytest.approx(PRICES.rates("claude-opus-5-5").cost(then.direct.usage))
    assert now.simulated_usd == then.simulated_usd
    assert replay(helper, {}, models=models).direct == replay(helper, {}).direct


def test_a_prefix_that_another_session_had_cached_is_not_billed_as_a_write(tmp_path):
    recorded = billed(session(1, START, tasks=1)[0])
    first = recorded.turns[0]
    warm = replace(first.usage, cache_read=5000, cache_write=first.usage.cache_write - 5000)
    first.billed = replace(first.billed, usage=warm)
    replayed = replay(through_a_transcript(tmp_path, recorded), {})
    assert replayed.direct.usd == pytest.approx(replayed.recorded_usd, rel=0.02)


def test_a_proxy_that_changes_nothing_saves_nothing():
    replayed = replay(session(0, START, tasks=1)[0], {"off": Config(preset="off")})
    assert replayed.proxied["off"] == replayed.direct
    assert replayed.direct.usd > 0


@pytest.mark.parametrize(
    ("kind", "model"),
    [(ClaudeCodeWriter, "claude-sonnet-5"), (ClaudeCodeWriter, "claude-opus-5-5"), (CodexWriter, "gpt-5.5")],
)
def test_an_edit_of_lines_that_were_cut_pays_for_their_recovery_and_shows_as_a_loss(kind, model):
    report = build_report(replaying(edits_a_line_from_a_long_output(kind, model), CUTTING))
    result = report.presets["cut"]
    assert (result.recoveries, result.blind_edits) == (1, 0)
    assert result.worst_session.saved_usd == result.saved_usd < 0
    assert (result.sessions_with_a_loss, report.command) == (1, None)


def test_an_edit_of_lines_that_cannot_be_got_back_is_counted_as_blind():
    indented = json.dumps({f"step {number}": "is waiting its turn" for number in range(400)}, indent=4)
    conversation = edits_a_line_from_a_long_output(ClaudeCodeWriter, "claude-sonnet-5", indented)
    bill = replay(conversation, {"cut": Config(pipeline=("format",))}).proxied["cut"]
    assert (bill.recoveries, bill.blind_edits) == (0, 1)


def test_the_pings_after_a_conversations_end_are_on_its_bill():
    replayed = replay(growing([100_000]), compared([], ["auto"]))
    assert replayed.proxied["off+auto"].usd == replayed.direct.usd
    working = growing([100_000])
    working.messages[1]["content"] = [{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}]
    replayed = replay(working, compared([], ["auto"]))
    assert replayed.proxied["off+auto"].usd - replayed.direct.usd == pytest.approx(8 * 100_000 * 0.2e-6)
    assert replay(working, compared([], ["auto"]), declined_pings=True).proxied["off+auto"].ping_usd == 0


@pytest.mark.parametrize(
    ("entrypoint", "originator", "one_shot"), [("cli", "codex-tui", False), ("sdk-cli", "codex_exec", True)]
)
def test_a_run_that_nobody_comes_back_to_is_known_and_not_kept_warm(tmp_path, entrypoint, originator, one_shot):
    claude, codex = ClaudeCodeLog(entrypoint=entrypoint), CodexLog("c", START, "gpt-5.5")
    claude.user("Hello")
    claude.assistant("m1", usage=Usage(cache_write=50_000))
    codex.records[0]["payload"]["originator"] = originator
    for role in ("user", "assistant"):
        codex.item({"type": "message", "role": role, "content": [{"type": "input_text", "text": "Hello"}]})
    codex.usage(Usage(fresh_input=5000, output_tokens=5))
    paths = [write_lines(tmp_path / "a.jsonl", claude.records), write_lines(tmp_path / "b.jsonl", codex.records)]
    found = list(History(paths).conversations())
    assert [each.one_shot for each in found] == [one_shot] * 2
    replayed = replay(found[0], compared([], ["adaptive"]))
    assert (replayed.proxied["off+adaptive"].usd == replayed.direct.usd) == one_shot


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
    report = json.loads(run(capsys, folder, "--model", "recorded", "--preset", "safe", "--preset", "economy", "--json"))
    safe, economy = report["presets"].values()
    assert 0 < safe["saved_usd"] < economy["saved_usd"] < report["recorded_usd"]
    assert economy["saved_usd"] == pytest.approx(sum(each["saved_usd"] for each in economy["agents"].values()))
    assert economy["worst_session"]["saved_pct"] == min(each["saved_pct"] for each in economy["agents"].values())
    assert economy["median_session_pct"] == pytest.approx(mean(a["saved_pct"] for a in economy["agents"].values()))
    assert abs(report["fit"]["error_pct"]) < 2
    assert report["command"] == "context-guru run --preset economy --cache-strategy none -- claude"
    assert (report["unpriced_requests"], report["skipped"]) == ({"[bold]x-5.4-mini": 1}, {"unknown_records": 1})


def test_the_printed_report_says_what_was_left_out(capsys, folder):
    text = " ".join(run(capsys, folder, "--model", "recorded", "--preset", "safe").split())
    for words in ("in 3 sessions", "worst session", "1 request to [bold]x-5.4-mini", "1 record of an", "--preset safe"):
        assert words in text


def test_an_empty_folder_is_reported(capsys, tmp_path):
    assert "No Claude Code or Codex request was found" in run(capsys, tmp_path)
    assert json.loads(run(capsys, tmp_path, "--json"))["skipped"] == {"empty_folders": 1}


def test_the_usual_comparison_is_kept_and_a_what_if_is_not(capsys, folder, data_dir):
    run(capsys, folder, "--client-cache", "1h")
    assert remembered(data_dir).findings is None
    lines = [line.split() for line in run(capsys, folder).splitlines() if line.strip()]
    findings = remembered(data_dir).findings
    assert {line[0]: line[3] for line in lines if line[0] in ("default", "economy") and line[1] != "alone"} == {
        "default": f"{findings.of('conservative', 'adaptive').saved_pct:.1f}%",
        "economy": f"{findings.of('economy', 'adaptive').saved_pct:.1f}%",
    }
    assert lines[-1][:4] == ["context-guru", "run", "--preset", "economy"]


@pytest.mark.parametrize(("warm", "best"), [(4.7, "economy+adaptive"), (2, "economy"), (-0.1, "economy")])
def test_a_small_loss_does_not_turn_the_warm_cache_off(warm, best):
    saved = {"economy": 5, "economy+adaptive": warm}
    assert _best({name: SimpleNamespace(saved_usd=pct, saved_pct=pct) for name, pct in saved.items()}) == best


def test_a_large_history_gets_a_first_figure_from_its_newest_part(capsys, folder, monkeypatch):
    monkeypatch.setattr("bench.history.comparison._SAMPLE_BYTES", 1)
    (folder / "1.jsonl").touch()
    command.main([str(folder)])
    printed = capsys.readouterr()
    assert "A first figure, from your newest 1 session: default" in printed.err
    assert "in 3 sessions" in printed.out


def test_a_model_without_a_price_is_refused_by_name(capsys, folder):
    with pytest.raises(BadOption, match="'opsu' has no price"):
        run(capsys, folder, "--model", "opsu")


def test_an_interrupted_replay_reports_what_it_had_done(capsys, folder, monkeypatch):
    def once(self, conversation, add=Replay.add):
        monkeypatch.setattr(Replay, "add", Mock(side_effect=KeyboardInterrupt))
        add(self, conversation)

    monkeypatch.setattr(Replay, "add", once)
    with pytest.raises(SystemExit):
        run(capsys, folder, "--preset", "safe", "--json")
    report = json.loads(capsys.readouterr().out)
    assert (report["interrupted"], report["sessions"]) == (True, 1)
