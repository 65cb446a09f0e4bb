"""Which arm a session is in, through the real request path."""

import copy

import pytest

from bench.simulator.replies import Call
from proxy.pipeline.experiments import Experiment
from tests.support.agent import DIALECTS, bash, long_log
from tests.support.idle import Idle
from tests.support.offline import Rig

LOG = long_log(400)
SESSION_HEADERS = dict.fromkeys(("x-claude-code-session-id", "session-id", "session_id", "x-session-id"), "")


def rig_with(holdout, preset="economy"):
    return Rig(preset, caller={"holdout": holdout})


def work(rig, client, **options):
    """A call with a long result, and the request that carries it."""
    first = rig.turn(client, bash("make"), **options)
    rig.answer(client, LOG)
    second = rig.turn(client, "Done.", **options)
    client.say("Go on.")
    return [first, second]


def untouched(steps):
    return all(step.rounds[-1].raw == step.sent for step in steps)


def arms(steps):
    return {step.outcome.arm for step in steps}


def one_in_each_arm(rig, **options):
    clients = {}
    for number in range(40):
        client = rig.client(prompt=f"Fix build {number}.")
        clients[rig.turn(client, "Which one?", **options).outcome.arm] = client
        client.say("The nightly.")
        if len(clients) == 2:
            return clients
    pytest.fail("forty sessions fell into one arm")


def test_no_session_is_enrolled_by_default():
    rig = Rig("economy")
    assert {(step.outcome.experiment, step.outcome.arm) for step in work(rig, rig.client())} == {("", "")}


def test_about_the_given_fraction_is_held_out():
    rig = rig_with(0.25, "off")
    drawn = [rig.turn(rig.client(system=""), "Hello.").outcome.arm for _ in range(200)]
    assert 20 <= drawn.count("control") <= 85
    assert drawn.count("control") + drawn.count("treatment") == 200


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_control_session_sends_the_clients_own_bytes(dialect):
    rig = Rig("economy", caller={"holdout": 1, "excluded_tools": ("Spare",)}, cache={"strategy": "1-hour-always"})
    steps = work(rig, rig.client(dialect, tools=("Bash", "Spare")))
    assert arms(steps) == {"control"}
    assert untouched(steps)


@pytest.mark.parametrize("headers", [{}, SESSION_HEADERS], ids=["named", "unnamed"])
def test_a_session_keeps_its_arm_through_a_restart_with_the_holdout_off(headers):
    rig = rig_with(0.5)
    clients = one_in_each_arm(rig, headers=headers)
    rig.caller = {}
    rig.restart()
    for arm, client in clients.items():
        steps = work(rig, client, headers=headers)
        assert arms(steps) == {arm}
        assert untouched(steps) == (arm == "control")


def test_sub_agents_and_side_requests_follow_their_session():
    rig = rig_with(0.5)
    for arm, parent in one_in_each_arm(rig).items():
        rig.caller = {"holdout": 1.0 if arm == "treatment" else 0.0}
        steps = work(rig, rig.client(prompt="Search.", session=parent.session, subagent="worker"))
        steps.append(rig.turn(rig.client(prompt="Name this chat.", session=parent.session, tools=()), "Builds"))
        assert arms(steps) == {arm}
        assert untouched(steps) == (arm == "control")
        assert not any(step.outcome.user_prompt for step in steps)


def test_a_compacted_session_keeps_its_arm_and_its_summary_is_no_prompt():
    rig = rig_with(0.5)
    for arm, client in one_in_each_arm(rig).items():
        rig.caller = {}
        summary = rig.turn(client, "A summary.", headers={"x-claude-code-request-class": "compaction"})
        client.messages = []
        client.say("This session is being continued from a previous conversation. A summary.")
        assert arms([summary, *work(rig, client)]) == {arm}
        assert not summary.outcome.user_prompt


def test_a_change_of_preset_starts_a_new_experiment_and_leaves_running_sessions_in_theirs():
    rig = rig_with(0.5)
    clients = one_in_each_arm(rig)
    first = rig.outcomes[-1].experiment
    rig.restart("codesafe")
    for arm, client in clients.items():
        assert {(step.outcome.experiment, step.outcome.arm) for step in work(rig, client)} == {(first, arm)}
    second = rig.turn(rig.client(), "Hello.").outcome.experiment
    assert [(each.preset, each.holdout) for each in map(Experiment.parse, (first, second))] == [
        ("economy", 0.5),
        ("codesafe", 0.5),
    ]


def test_a_session_that_began_before_the_holdout_stays_out_of_it():
    rig = Rig("economy")
    work(rig, client := rig.client())
    rig.caller = {"holdout": 1.0}
    worker = rig.client(prompt="Search.", session=client.session, subagent="worker")
    assert arms([*work(rig, client), *work(rig, worker)]) == {""}


def test_sessions_that_run_exactly_alike_each_keep_their_own_arm():
    rig, seen = rig_with(0.5), set()
    for _ in range(40):
        client = rig.client()
        steps = [rig.turn(client, Call("Bash", {"command": "make"}, id="call_1"))]
        rig.answer(client, LOG)
        steps.append(rig.turn(client, "Done."))
        rig.restart()
        client.say("Go on.")
        steps.append(rig.turn(client, "Nothing is left."))
        (arm,) = arms(steps)
        assert untouched(steps) == (arm == "control")
        if len(seen := seen | {arm}) == 2:
            break
    assert seen == {"control", "treatment"}


def test_a_fork_stays_in_the_arm_of_the_session_that_it_copies():
    rig = rig_with(0.5)
    for arm, client in one_in_each_arm(rig).items():
        fork = copy.deepcopy(client)
        fork.session = f"fork-of-{arm}"
        assert arms(work(rig, fork)) == {arm}


def test_another_worker_pings_only_the_treated_session_and_books_it_to_that_arm():
    rig = rig_with(0.5)
    clients = one_in_each_arm(rig)
    worker = Idle("economy", store=rig.store, strategy="auto")
    for client in clients.values():
        client.stream, client.extra_headers = False, {}
        worker.turn(client)
    worker.wait(600)
    assert {request.arm for request in worker.requests} == {"control", "treatment"}
    assert {(ping.experiment, ping.arm) for ping in worker.pings} == {(rig.outcomes[-1].experiment, "treatment")}


@pytest.mark.parametrize(("holdout", "drawn"), [(0.001, "control"), (0.999, "treatment")])
def test_an_arm_that_was_drawn_before_the_agent_started_is_kept(holdout, drawn):
    rig = rig_with(holdout)
    assert arms(work(rig, rig.client(), headers={"x-context-guru-arm": drawn})) == {drawn}
