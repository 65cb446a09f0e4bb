"""Every gate and state that the code can give has a sentence for people."""

import ast
import inspect
from pathlib import Path
from typing import get_args

import pytest

import proxy
from proxy import outcome
from proxy.accounting import reasons
from proxy.cachemodel.waits import WAITS, Wait
from proxy.components.gates import COMMON_GATES
from proxy.components.llm.asking import AsksModel
from proxy.keepalive.state import WHY_NOT_HELD, PingReason
from proxy.levers.registry import components, levers

PROXY = Path(proxy.__file__).parent
STEPS = levers() | components()
GIVE_A_GATE = ("why_not", "_gate", "protection", "_objection")


def texts(node):
    """The literal texts that an expression may come to."""
    match node:
        case ast.Constant(value=str(text)) if text:
            yield text
        case ast.IfExp(body=one, orelse=other):
            yield from (*texts(one), *texts(other))
        case ast.BoolOp(values=values) | ast.Tuple(elts=values):
            yield from (text for value in values for text in texts(value))


def gates_in(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name("Declined") | ast.Attribute(attr="decline"), args=[gate, *_]):
                yield from texts(gate)
            case ast.Call(func=ast.Name("Rewrite"), args=[_, event, *_]) | ast.keyword(arg="event", value=event):
                yield from texts(event)
            case ast.Call(func=ast.Name("rejected"), args=[why]):
                yield from (f"acceptance_check:{text}" for text in texts(why))
            case ast.Assign(targets=[target], value=value) | ast.NamedExpr(target=target, value=value):
                if {"gate", "refusal"} & {each.id for each in ast.walk(target) if isinstance(each, ast.Name)}:
                    yield from texts(value)
            case ast.FunctionDef(name=name) if name in GIVE_A_GATE:
                returned = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
                yield from (text for value in returned for text in texts(value))


def test_the_search_for_gates_finds_each_way_to_give_one():
    source = "Declined('a' if x else 'b'); Rewrite(t, 'c'); Effect(event='d'); gate = 'e'\ndef why_not(): return 'f'"
    assert sorted(gates_in(source)) == list("abcdef")


@pytest.mark.parametrize("folder", ["components", "levers", "pipeline"])
def test_every_gate_has_a_sentence(folder):
    for path in (PROXY / folder).rglob("*.py"):
        steps = [step for step in STEPS.values() if Path(inspect.getfile(step)) == path]
        steps += [AsksModel] if path.parent.name == "llm" else []
        declared = {*COMMON_GATES, *(gate for step in steps for gate in step.all_gates())}
        assert set(gates_in(path.read_text(encoding="utf-8"))) - declared == set(), f"add them to `gates` in {path}"


def test_every_step_says_what_it_does():
    assert [name for name, step in STEPS.items() if not step.__doc__] == []


@pytest.mark.parametrize(
    ("states", "words"),
    [
        (outcome.Uncompressed, reasons.UNCHANGED),
        (outcome.CacheMiss, reasons.CACHE_OUTCOMES),
        (outcome.CacheMissDetail, reasons.PROMPT_CHANGES),
        (outcome.Accounting, reasons.ACCOUNTING),
        (Wait, WAITS),
        (PingReason, WHY_NOT_HELD),
    ],
)
def test_every_state_has_its_words(states, words):
    assert set(get_args(states)) - {"", *words} == set()
