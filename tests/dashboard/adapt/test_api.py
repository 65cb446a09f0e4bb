import time

import pytest
from django.test import Client

from contextguru.options import ServerOptions
from contextguru.remembered import choices_at_start, remembered, remembering
from dashboard.adapt.in_force import chosen_since_start
from dashboard.adapt.store import Estimate, Findings
from dashboard.capture.writer import write
from dashboard.toolfilter import store
from proxy.choices import resolve
from tests.support.api import STRANGER, get
from tests.support.declaring import as_claude_code
from tests.support.offline import Rig

pytestmark = pytest.mark.django_db(databases=["default", "metrics"])


@pytest.fixture(autouse=True)
def data_dir(settings, tmp_path, monkeypatch):
    settings.PROXY = settings.PROXY.model_copy(update={"data_dir": tmp_path})
    monkeypatch.setattr(store, "mirror", store.Mirror())
    yield tmp_path
    chosen_since_start.clear()


def apply(kind, option, basis=None, **extra):
    body = {"option": option, "basis": basis or get(f"adapt/{kind}")["basis"]}
    return Client().post(f"/api/adapt/{kind}/apply", body, content_type="application/json", **extra)


@pytest.mark.parametrize(
    ("kind", "before", "after"), [("compaction", "conservative", "economy"), ("cache", "none", "auto")]
)
def test_an_option_is_applied_and_reverted_once(kind, before, after):
    assert apply(kind, after).json()["current"] == after
    reverted = apply(kind, "revert").json()
    assert (reverted["current"], reverted["can_revert"]) == (before, False)
    assert apply(kind, "revert").status_code == 409


def test_a_choice_is_remembered_below_the_servers_own_flags(settings, data_dir):
    apply("compaction", "economy")
    apply("cache", "auto")
    restarted = resolve(choices_at_start(settings.PROXY, ServerOptions())).config
    assert (restarted.preset, restarted.cache.keepalive) == ("economy", True)
    settings.PROXY = settings.PROXY.model_copy(update={"preset": "safe"})
    assert resolve(choices_at_start(settings.PROXY, ServerOptions())).config.preset == "safe"
    refused = apply("compaction", "off")
    assert (refused.status_code, remembered(data_dir).preset) == (409, "economy")
    assert "--preset" in refused.json()["error"]


def test_an_unknown_option_a_stale_report_a_stranger_and_a_seventh_change_are_refused():
    stale = get("adapt/compaction")["basis"]
    assert apply("compaction", "best").status_code == 400
    assert apply("compaction", "safe", **STRANGER).status_code == 403
    assert apply("compaction", "safe").status_code == 200
    assert apply("compaction", "off", stale).status_code == 409
    assert [apply("compaction", name).status_code for name in ("off", "safe") * 3] == [200] * 5 + [429]
    assert apply("compaction", "revert").json()["current"] == "safe"


def test_an_option_is_priced_against_the_one_in_force_and_never_without_evidence(data_dir):
    assert {each["saved_usd"] for each in get("adapt/compaction")["options"]} == {None}
    saved = {"conservative": 1, "economy": 5, "off+auto": -2}
    with remembering(data_dir) as choices:
        choices.findings = Findings(
            at=time.time(), results={name: Estimate(saved_usd=usd, saved_pct=usd) for name, usd in saved.items()}
        )
    report = get("adapt/compaction")
    priced = {each["option"]: each["saved_usd"] for each in report["options"] if each["saved_usd"] is not None}
    assert (priced, report["recommended"]) == ({"off": -1, "conservative": 0, "economy": 4}, "economy")
    assert get("adapt/cache")["recommended"] is None


def test_each_kind_is_priced_beside_the_other_kinds_choice_until_the_replay_is_old(data_dir):
    saved = {"conservative": 1, "economy": 20, "off+adaptive": 24, "conservative+adaptive": 25, "economy+adaptive": 36}
    results = {name: Estimate(saved_usd=usd, saved_pct=usd) for name, usd in saved.items()}
    with remembering(data_dir) as choices:
        choices.findings = Findings(at=time.time(), results=results)

    def gain(kind):
        report = get(f"adapt/{kind}")
        return next((each["saved_usd"] for each in report["options"] if each["option"] == report["recommended"]), None)

    assert (gain("cache"), gain("compaction")) == (24, 19)
    apply("cache", "adaptive")
    assert (gain("cache"), gain("compaction")) == (None, 11)
    with remembering(data_dir) as choices:
        choices.findings.at -= 31 * 86400
    assert gain("compaction") is None


@pytest.mark.parametrize(("warm_pct", "advice"), [(4.7, None), (2, "none")])
def test_the_warm_cache_is_not_given_up_for_a_trifle(data_dir, warm_pct, advice):
    saved = {"conservative": 5, "conservative+adaptive": warm_pct}
    with remembering(data_dir) as choices:
        results = {name: Estimate(saved_usd=pct, saved_pct=pct) for name, pct in saved.items()}
        choices.findings = Findings(at=time.time(), results=results)
    apply("cache", "adaptive")
    assert get("adapt/cache")["recommended"] == advice


def test_unused_tools_are_left_out_together_and_not_reverted_after_another_edit():
    rig = Rig("conservative")
    for days_ago in (10, 8, 6, 4, 2):
        rig.clock.set(time.time() - days_ago * 86400)
        write([rig.turn(as_claude_code(rig.client()), "Done.").outcome])
    report = get("adapt/tools")
    everything, *each = report["options"]
    assert report["recommended"] == "all"
    assert everything["saved_usd"] == pytest.approx(sum(option["saved_usd"] for option in each))
    assert apply("tools", "mcp__wiki,Bash").status_code == 400
    assert apply("tools", "mcp__wiki,skill__tidy").json()["current"] == ["mcp__wiki", "skill__tidy"]
    assert apply("tools", "revert").json()["current"] == []
    assert apply("tools", "all").json()["current"] == sorted(option["option"] for option in each)
    store.include("local", "mcp__wiki")
    assert apply("tools", "revert").status_code == 409
