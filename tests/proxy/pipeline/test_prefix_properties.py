"""Whatever a client and an operator do, a forwarded prefix repeats the one before, unless the planner changed it."""

import copy
from dataclasses import dataclass

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bench.simulator.replies import Call
from proxy.markers import EXPAND_TOOL, MARKER, marker_id
from tests.support.agent import DIALECTS, bash, long_log
from tests.support.offline import Rig, repeats
from tests.support.provider import BOUND_MODEL, PLAIN_MODEL
from tests.support.samples import search_hits

PRESETS = ("off", "safe", "conservative", "codesafe", "general", "economy")
OUTPUTS = ("ok", search_hits(), search_hits("other"), long_log(260, 1), long_log(260, 2), long_log(30, 3))
TURNS = st.tuples(
    st.sampled_from(["turn", "turn", "turn", "reused id", "recover", "recover beside", "retry", "chat"]),
    st.integers(0, 50),
)
EVENTS = st.tuples(
    st.sampled_from(["fork", "rewind", "compact", "switch model", "restart", "change preset", "idle", "bypass"]),
    st.integers(0, 50),
)


@dataclass
class Branch:
    client: object
    forwarded: dict | None = None
    """The last body that went upstream on this branch."""


class World:
    def __init__(self, dialect, preset, stream):
        self.rig = Rig(preset, components={"mask": {"keep_recent": 1}, "sweep": {"keep_recent": 1}})
        self.branch = Branch(self.rig.client(dialect, stream=stream))
        self.saved, self.turns, self.headers = [], 0, {}

    def act(self, action, number):
        client = self.branch.client
        match action:
            case "fork":
                self.saved.append(copy.deepcopy(self.branch))
                self.branch.client.session = f"fork-{self.turns}"
            case "rewind" if self.saved:
                self.branch = copy.deepcopy(self.saved[number % len(self.saved)])
            case "compact":
                client.messages.clear()
                client.say(f"This session is being continued from a previous conversation. {self.turns}")
                self.branch.forwarded = None
            case "switch model" if client.dialect == "anthropic":
                client.model = PLAIN_MODEL if client.model == BOUND_MODEL else BOUND_MODEL
            case "restart":
                self.rig.restart()
            case "change preset":
                self.rig.restart(PRESETS[number % len(PRESETS)], components=self.rig.config.components)
            case "idle":
                self.rig.clock.advance(100_000)
            case "bypass":
                self.headers = {} if self.headers else {"x-context-guru-bypass": "true"}
            case "retry":
                self.check(self.rig.turn(client, headers=self.headers, keep=False))
            case "turn" | "reused id" | "recover" | "recover beside" | "chat":
                self.turn(action, number)

    def turn(self, action, number):
        client, self.turns = self.branch.client, self.turns + 1
        # Anthropic wants ids unique within a thread, so there they repeat only across branches.
        reused = f"call_{len(client.messages) if client.dialect == 'anthropic' else 0}"
        call = Call("Bash", {"command": "make"}, reused) if action == "reused id" else bash("make")
        replies, original = [[f"Step {self.turns}.", *([] if action == "chat" else [call])]], None
        offered = EXPAND_TOOL in str((self.branch.forwarded or {}).get("tools"))
        if action.startswith("recover") and offered and (markers := MARKER.findall(str(self.branch.forwarded))):
            wanted = markers[number % len(markers)]
            original = next((text for text in OUTPUTS if marker_id(text) == wanted), None)
            asking = ["Let me look.", Call(EXPAND_TOOL, {"id": wanted})]
            replies = [[*asking, call]] if action == "recover beside" else [asking, *replies]
        step = self.rig.turn(client, *replies, headers=self.headers)
        self.check(step)
        if original and action == "recover":
            assert original in step.results.values()
        if action == "chat":
            client.say("Go on.")
        else:
            self.rig.answer(client, OUTPUTS[number % len(OUTPUTS)])

    def check(self, step):
        revised = any(run.kind == "history" and run.mutated for run in step.outcome.components)
        assert not (revised and step.outcome.bound)
        if self.branch.forwarded and not revised:
            assert repeats(step.rounds[0].body, self.branch.forwarded)
        assert step.outcome.tokens_after <= step.outcome.tokens_before
        self.branch.forwarded = step.forwarded


@pytest.mark.parametrize("dialect", DIALECTS)
# Shrinking a failure takes minutes.
@settings(max_examples=25, phases=[Phase.generate])
@given(
    preset=st.sampled_from(PRESETS[2:]),
    stream=st.booleans(),
    actions=st.lists(st.one_of(TURNS, TURNS, EVENTS), min_size=12, max_size=30),
)
def test_each_forwarded_prefix_repeats_the_one_before(dialect, preset, stream, actions):
    world = World(dialect, preset, stream)
    for action, number in [("turn", 3), *actions]:
        world.act(action, number)
    assert not world.rig.provider.rejections
