"""The default preset: what it sends decodes back, and a bound thread is left as it came.

The decoders read only what the model is shown, and share no code with the components.
"""

import json
import re

import pytest
from hypothesis import event, given, seed, settings
from hypothesis import strategies as st

from proxy.presets import DEFAULT_PRESET, PRESETS
from tests.support.agent import bash
from tests.support.history import log
from tests.support.offline import Rig, repeats
from tests.support.reducing import CODEX_HEADER, REMINDER

BOUND = "claude-opus-5-5"
HITS = "\n".join(f"src/shop/cart/totals.py:{number}:value = {number}" for number in range(1, 40))
JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[][{}:,]|[^][{}:,"\s]+')
LITERAL = re.compile(r"true|false|null|-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def json_of_table(table):
    count, keys, rest = re.fullmatch(r"\[(\d+)\]\{(.*?)\}:\n(.*)", table, re.DOTALL).groups()
    cells, rows = iter(re.findall(r'("(?:[^"]|"")*"|[^,\n]*)[,\n]', rest + "\n")), []
    for _ in range(int(count)):
        rows.append(",".join(f'"{key}":{json_of_cell(next(cells))}' for key in keys.split(",")))
    assert next(cells, None) is None
    return "[{" + "},{".join(rows) + "}]"


def json_of_cell(cell):
    if not cell or LITERAL.fullmatch(cell):
        return cell or "null"
    return json.dumps(cell[1:-1].replace('""', '"') if cell[0] == '"' else cell, ensure_ascii=False)


def with_whole_paths(text):
    text = re.sub(
        r"^([\w./\\~@]\S*[/\\])\n(  .*(?:\n  .*)*)",
        lambda found: "\n".join(found[1] + line[2:] for line in found[2].split("\n")),
        text,
        flags=re.MULTILINE,
    )
    return re.sub(
        r"^([\w./\\~@]\S*):\n(\d+[:-].*(?:\n(?:\d+[:-].*|--\r?$))*)",
        lambda found: re.sub(r"(?m)^\d+([:-])", lambda row: found[1] + row[1] + row[0], found[2]),
        text,
        flags=re.MULTILINE,
    )


SCALARS = st.sampled_from(
    [
        *("null", "true", "0", "-0", "1.50", "1E400", "12345678901234567890123", '""', '"null"', '"007"', '"7"'),
        *('" a  b "', '"a,b"', r'"say \"hi\""', r'"two\nlines"', r'"C:\\temp"', '"é✓"', '"src/shop/cart/tax.py"'),
    ]
)
ODD = st.sampled_from([r'"\u00e9"', r'"a\/b"', r'"a\rb"', r'"{ \"a\": [ 1, 2 ] }"', "[ 1, { } ]"])
KEYS = st.lists(st.sampled_from(["id", "file name", "state", "größe"]), min_size=1, max_size=3)


@st.composite
def documents(draw):
    keys, space = list(dict.fromkeys(draw(KEYS))), draw(st.sampled_from(["", " ", "\n    ", "\r\n\t"]))
    values, is_uniform = draw(st.sampled_from([SCALARS, SCALARS, SCALARS | ODD])), draw(st.integers(0, 4))
    rows = [
        f",{space}".join(f'"{key}":{space}{draw(values)}' for key in (keys if is_uniform else draw(KEYS)))
        for _ in range(draw(st.integers(2, 5)))
    ]
    return f"[{space}" + f",{space}".join(f"{{{space}{row}}}" for row in rows * 8) + "]"


PATHS = st.sampled_from(
    ["src/shop/cart/totals.py", "src/shop/cart/tax-2-b.py", r"C:\shop\src\cart\a.rs", "/opt/a/bin/"]
)
ENDS = st.sampled_from([":1:a", ":20:\tb: c/d\r", "-3-", ":4:  error: x", "", "x"])
OTHERS = st.sampled_from(
    ["", "--", "  indented", "7:no path", "\x1b[31mred\x1b[0m", "10%\r50%\rdone", "site|50%|full", "a.py:", "dir/"]
)
LINES = st.tuples(st.builds(str.__add__, PATHS, ENDS) | OTHERS, st.integers(1, 9))
TEXTS = st.lists(LINES, min_size=3, max_size=8).map(lambda runs: "\n".join(line for line, n in runs for _ in range(n)))
FRAMES = st.sampled_from([("", ""), ("Exit code 1\n", "\n"), (CODEX_HEADER, ""), ("", REMINDER)])


@seed(1)
@settings(max_examples=150, deadline=None)
@given(
    st.sampled_from(["anthropic", "chat", "responses"]),
    st.sampled_from(["./job", "rg -n value", "pytest -v", "npm install"]),
    st.tuples(st.just(True), documents()) | st.tuples(st.just(False), TEXTS),
    FRAMES,
)
def test_whatever_is_sent_decodes_to_the_clients_text(dialect, command, output, frame):
    (is_json, body), (opening, closing), rig = output, frame, Rig(DEFAULT_PRESET)
    client = rig.client(dialect, system="Be brief.")
    rig.turn(client, bash(command))
    for _ in range(2):
        call = rig.answer(client, opening + body + closing)
        step = rig.turn(client, bash(command))
        sent = step.results[call]
        assert step.tools == ["Bash", "Read"]
        assert sent.startswith(opening) and sent.endswith(closing)
        shown = sent[len(opening) : len(sent) - len(closing)]
        if shown == body:
            event("unchanged")
        elif is_json:
            is_table = re.match(r"\[\d+\]\{", shown)
            event("table" if is_table else "minified")
            assert JSON_TOKEN.findall(json_of_table(shown) if is_table else shown) == JSON_TOKEN.findall(body)
        else:
            event("folded")
            assert with_whole_paths(shown) == body


def after_a_search(rig, headers=None, **settings):
    client = rig.client(**settings)
    rig.turn(client, bash("rg value"), headers=headers)
    call = rig.answer(client, HITS)
    step = rig.turn(client, headers=headers)
    return step, step.results[call]


def test_a_thread_that_is_not_bound_is_shrunk():
    _, shown = after_a_search(Rig(DEFAULT_PRESET))
    assert len(shown) < len(HITS) and with_whole_paths(shown) == HITS


def test_a_bound_thread_goes_out_byte_for_byte():
    step, _ = after_a_search(Rig(DEFAULT_PRESET), model=BOUND)
    assert step.rounds[-1].raw == step.sent and step.gates("searchfold") == {"bound_thread": 1}


@pytest.mark.parametrize(
    ("config", "headers"), [({"pipeline": ["searchfold"]}, {}), ({}, {"x-context-guru-pipeline": "searchfold"})]
)
def test_steps_that_the_user_names_run_on_a_bound_thread(config, headers):
    assert len(after_a_search(Rig(DEFAULT_PRESET, **config), headers, model=BOUND)[1]) < len(HITS)


def test_a_bound_thread_under_way_keeps_its_edits_and_gets_no_more():
    rig = Rig("economy")
    client = rig.client(model=BOUND)
    rig.turn(client)
    cut = rig.answer(client, log(900))
    before = rig.turn(client, bash("rg value"))
    rig.restart(DEFAULT_PRESET)
    new = rig.answer(client, HITS)
    after = rig.turn(client)
    assert repeats(after.forwarded, before.forwarded)
    assert "left out" in after.results[cut] and after.results[new] == HITS


@pytest.mark.parametrize("config", [*({"preset": name} for name in PRESETS), {"pipeline": ["format"]}], ids=str)
def test_listed_tools_are_left_out_under_every_preset_but_off(config):
    rig = Rig(**config, caller={"excluded_tools": ("Workflow",)})
    tools = rig.turn(rig.client(tools=("Bash", "Workflow"), model=BOUND)).tools
    assert ("Workflow" in tools) == (config == {"preset": "off"})
