import json
import random
from functools import cache

import pytest
from playwright.sync_api import expect

LINES = [f"line {number}" for number in range(1, 41)]
CHANGE = {
    "path": "messages.2",
    "components": ["collapse"],
    "before_tokens": 120,
    "after_tokens": 110,
    "truncated": False,
    "before": "\n".join(LINES),
    "after": "\n".join([*LINES[:19], "[two lines left out]", *LINES[21:]]),
}
CALL = {
    "component": "extract_llm",
    "model": "small",
    "cold": True,
    "escalated": False,
    "candidate_tokens": 900,
    "saved_tokens": 0,
    "prompt_tokens": 1200,
    "cost_usd": 0.002,
    "net_usd": -0.002,
    "latency_ms": 800,
    "accepted": False,
    "rejection": "reply_truncated",
    "summary": "",
    "before": "",
    "after": "",
}
DIFF = """async (pairs) => {
    const { diffLines } = await import("/static/dashboard/diff/lines.js");
    return JSON.stringify(pairs.map((pair) => diffLines(...pair).map(({ kind, text }) => [kind, text])));
}"""


@pytest.fixture
def request_row(busy):
    return busy.get("/api/requests/2")["request"] | {"content": [CHANGE], "extractions": [CALL]}


def shown(page):
    return [" ".join(row.split()) for row in page.locator(".diff-lines > *").all_inner_texts()]


def longest_common(a, b):
    @cache
    def length(i, j):
        if i == len(a) or j == len(b):
            return 0
        return 1 + length(i + 1, j + 1) if a[i] == b[j] else max(length(i + 1, j), length(i, j + 1))

    return length(0, 0)


def test_a_diff_holds_both_texts_whole_and_changes_as_few_lines_as_can_be(visit, blank):
    chance = random.Random(1)
    small = [[chance.choices("abcd", k=chance.randrange(12)) for _ in range(2)] for _ in range(200)]
    huge = [["a", "b"] * 4000, ["b", "a"] * 4000]
    pairs = [*small, huge]
    diffs = json.loads(visit(blank).open().evaluate(DIFF, [["\n".join(side) for side in pair] for pair in pairs]))
    for (before, after), lines in zip(pairs, diffs, strict=True):
        assert [text for kind, text in lines if kind != "added"] == before
        assert [text for kind, text in lines if kind != "removed"] == after
    assert [sum(kind == "same" for kind, _ in lines) for lines in diffs[:-1]] == [longest_common(*p) for p in small]


@pytest.mark.parametrize("drawer", ["req=2", "diff=long"])
def test_the_four_modes_agree_on_line_numbers_and_elided_runs(dashboard, request_row, drawer):
    dashboard.amend("requests/2", request=request_row)
    dashboard.amend("sessions/long/transcript", requests=[request_row], total=1)
    page = dashboard.open(f"#config?{drawer}")
    elided = "… 16 unchanged lines …"
    assert shown(page) == [
        *(elided, "@@ -17,8 +17,7 @@", "17 17 line 17", "18 18 line 18", "19 19 line 19"),
        *("20 line 20", "21 line 21", "20 [two lines left out]"),
        *("22 21 line 22", "23 22 line 23", "24 23 line 24", elided),
    ]
    page.get_by_role("button", name="Before").click()
    assert shown(page) == [elided, *(f"{number} line {number}" for number in range(17, 25)), elided]
    page.get_by_role("button", name="After").click()
    assert shown(page)[4:6] == ["20 [two lines left out]", "21 line 22"]
    page.get_by_role("button", name="Side by side").click()
    assert shown(page)[5:8] == ["20 line 20 20 [two lines left out]", "21 line 21", "22 line 22 21 line 22"]
    page.get_by_role("button", name=elided).first.click()
    expect(page.locator(".diff-pair").first).to_have_text("1line 11line 1")
    assert dashboard.column("Model calls", "Outcome")[0].split("\n") == [
        "no reduction",
        "reply truncated",
        "cold sweep",
    ]


def test_the_drawer_opens_from_the_keyboard_and_gives_the_focus_back(dashboard):
    page = dashboard.open("#requests?session=long&reason=compacted")
    link = page.locator("tbody a").nth(45)
    link.press("Enter")
    expect(page.get_by_role("dialog").locator(".diff-line.removed").first).to_be_visible()
    dashboard.check_screen()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(link).to_be_focused()
    assert dashboard.hash == "#/traffic/requests?session=long&reason=compacted"


def test_a_long_removal_is_folded_so_that_what_replaced_it_is_in_sight(dashboard, request_row):
    dashboard.amend("requests/2", request=request_row | {"content": [CHANGE | {"after": "[all left out]"}]})
    page = dashboard.open("#config?req=2")
    expect(page.get_by_text("[all left out]")).to_be_in_viewport()
    page.get_by_role("button", name="32 more removed lines").click()
    expect(page.locator(".diff-line.removed .text")).to_have_text(LINES)


def test_a_long_diff_draws_its_rest_when_asked(dashboard, request_row):
    before = [f"{number} code" for number in range(200)]
    after = [line if number % 10 == 0 else "code" for number, line in enumerate(before)]
    change = CHANGE | {"before": "\n".join(before), "after": "\n".join(after)}
    dashboard.amend("requests/2", request=request_row | {"content": [change]})
    page = dashboard.open("#config?req=2")
    page.get_by_role("button", name="After").click()
    expect(page.locator(".diff-line")).to_have_count(60)
    page.get_by_role("button", name="the rest of this diff").click()
    assert page.locator(".diff-line .text").all_text_contents() == after


def test_a_removed_escape_code_can_be_seen_and_is_marked(dashboard, request_row):
    change = CHANGE | {"before": "\x1b[1m\tpassed", "after": "\tpassed"}
    dashboard.amend("requests/2", request=request_row | {"content": [change]})
    page = dashboard.open("#config?req=2")
    expect(page.locator("mark")).to_have_text("\N{SYMBOL FOR ESCAPE}[1m")


def test_a_long_session_is_drawn_a_few_turns_at_a_time(dashboard):
    page = dashboard.open("#sessions?diff=long")
    expect(page.get_by_role("link", name="Open request")).to_have_count(10)
    page.get_by_role("button", name="Show later turns").click()
    expect(page.get_by_role("link", name="Open request").nth(11)).to_be_visible()


def test_a_session_with_no_text_says_why_and_who_can_change_that(dashboard):
    for state, blocked_by, words in (
        ("nothing_changed", "", "Nothing was rewritten"),
        ("not_captured", "operator", "--dashboard-content"),
        ("not_captured", "tenant", "This account has switched off"),
        ("not_captured", "", "was off at the time"),
        ("not_permitted", "", "--dashboard-trusted-cidrs"),
        ("never_archived", "", "never archived"),
        ("missing", "", "has since been removed"),
        ("damaged", "", "is damaged"),
        ("unreachable", "", "is not answering"),
    ):
        dashboard.amend("sessions/long/transcript", state=state, capture_blocked_by=blocked_by, requests=[], total=0)
        dashboard.open("#config")
        expect(dashboard.open("#config?diff=long").get_by_role("dialog")).to_contain_text(words)


@pytest.mark.parametrize("before", ["cold", "hot"], ids=["archived", "archived and resumed"])
def test_cold_storage_is_asked_only_when_the_button_is_pressed(dashboard, busy, request_row, before):
    hot, asked = busy.get("/api/sessions/long/transcript", limit=1), []
    hot |= {"total": 1, "listed": 0, "archive": {"session_id": "long"}}

    def archived(route):
        asked.append(fetch := "fetch=1" in route.request.url)
        route.fulfill(json=hot | {"state": "fetched" if fetch else before, "requests": [request_row] * fetch})

    dashboard.page.route("**/transcript?*", archived)
    page = dashboard.open("#sessions?diff=long")
    page.get_by_role("button", name="Fetch from the archive").click()
    expect(page.get_by_text("[two lines left out]")).to_be_visible()
    assert asked == [False, True]
    expect(page.get_by_role("link", name="List its")).to_have_count(0)


def test_a_request_that_was_left_alone_says_why(dashboard, busy):
    expect(dashboard.open("#config?req=1").get_by_role("dialog")).to_contain_text("No tool output")
    dashboard.amend("requests/3", request=busy.get("/api/requests/1")["request"] | {"mode": "observe"})
    expect(dashboard.open("#config?req=3").get_by_role("dialog")).to_contain_text("goes out unchanged")


def test_a_link_to_a_request_that_is_gone_says_so(dashboard):
    dashboard.expect_status(404)
    expect(dashboard.open("#config?req=999999").get_by_role("dialog")).to_contain_text("No such request")


def test_a_session_shows_its_context_beside_what_it_would_have_been(dashboard):
    steps = [{"ts": 60_000 * at, "tokens": 40_000 + at, "without_tokens": 170_000 + at} for at in range(3)]
    dashboard.amend("sessions/long/context", steps=steps, compact_window=200_000)
    chart = dashboard.open("#config?diff=long").get_by_role("group", name="Size of the context")
    chart.press("ArrowRight")
    expect(chart).to_contain_text("Without context-guru170,000")
    expect(chart).to_contain_text("Sent40,000")
