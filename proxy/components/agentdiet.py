"""After AgentDiet (arXiv:2509.23586), which has a second model remove the waste from recent steps."""

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from pydantic import PositiveInt

from proxy.components.base import Declined, Model, Proposal, Reviser, Rewrite, ThreadView
from proxy.components.llm.acceptance import fault, rejected, tagged
from proxy.components.llm.asking import AsksModel, Memory, clip, reply_room, task
from proxy.components.llm.excerpts import TEXT_RULES, retelling
from proxy.components.selection.aging import before_last_steps, removable
from proxy.components.text.framing import unframe
from proxy.outputs import Place, ToolOutput
from proxy.tokens import estimate_tokens

_SYSTEM = (
    "You shorten the result of an earlier step of a coding agent. Remove what is useless, what is repeated in the "
    f"steps around it, and what later steps have made out of date. Keep what the agent may still need. {TEXT_RULES}"
)
_KEPT_SHARE = 0.3
_MOST_KEPT_SHARE = 0.8
_STEPS_CHARACTERS = 4000
_CONTEXT_TOKENS = 1500
_CALLS_AT_ONCE = 4

_tried: Memory[bool] = Memory(20_000)


class AgentDiet(Reviser, AsksModel):
    """Has a model shorten the results of steps that the agent has moved on from."""

    name = "agentdiet"
    loses = "the parts of earlier results that a model judged useless, repeated or out of date"
    gates = {
        "within_delay_steps": "No result was old enough yet",
        "already_tried": "A model had already been asked about this result",
    }

    delay_steps: PositiveInt = 2
    """The newest steps, which stay as they are."""
    min_step_tokens: PositiveInt = 500
    """Smaller results stay."""
    min_saved_tokens: PositiveInt = 400
    """A shorter form is used if it saves this much, or a fifth."""
    llm_max_per_request: PositiveInt = 32
    """The request waits for them all, four at a time. The newest results are chosen."""

    def propose(self, thread: ThreadView) -> Sequence[Proposal] | Declined:
        if not (old := before_last_steps(self.delay_steps, thread.outputs)):
            return Declined("within_delay_steps")
        if not (large := removable(old, self.min_step_tokens)):
            return Declined("below_min_tokens")
        if (model := self.pick(thread)) is None:
            return Declined("no_model")
        verdicts = [(output, self._obstacle(output, thread, model)) for output in large]
        chosen = [output for output, obstacle in verdicts if obstacle is None][-self.llm_max_per_request :]

        @cache
        def replies() -> dict[Place, str | Declined]:
            """The planner takes all or none, so the first to be written asks for them all."""
            with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
                answers = pool.map(partial(self._ask, thread, model, task(thread, 0)), chosen)
                return {output.place: answer for output, answer in zip(chosen, answers, strict=True)}

        def write(output: ToolOutput, marker: str) -> Rewrite | Declined:
            reply = replies()[output.place]
            marked = ToolOutput(output.text, output.call, output.original, output.is_error, marker, output.place)
            return reply if isinstance(reply, Declined) else retelling(marked, reply)

        proposals = [Proposal(it, round(it.tokens * _KEPT_SHARE), partial(write, it)) for it in chosen]
        return proposals or verdicts[-1][1] or []

    def _obstacle(self, output: ToolOutput, thread: ThreadView, model: Model) -> Declined | None:
        if _tried.get(thread, _identity(output)):
            return Declined("already_tried")
        prompt, reply = output.tokens + _CONTEXT_TOKENS, output.tokens * _KEPT_SHARE
        room = reply_room(output.text)
        if reply > room or not self.fits(model, prompt=prompt, reply=room):
            return Declined("over_model_context")
        removed = output.tokens - reply
        return self.unprofitable(thread, model, removed=removed, unsent=thread.cold, prompt=prompt, reply=reply)

    def _ask(self, thread: ThreadView, model: Model, goal: str, output: ToolOutput) -> str | Declined:
        body = unframe(output.text).body
        earlier, later = self._steps_around(output.place.message, thread)
        prompt = (
            f"<task>\n{goal}\n</task>\n<earlier_steps>\n{earlier}\n</earlier_steps>\n"
            f"<later_steps>\n{later}\n</later_steps>\n<call>{output.call.label}</call>\n<output>\n{body}\n</output>"
        )
        judge = partial(self._judge, output, goal)
        result = self.consult(
            thread, model, system=_SYSTEM, prompt=prompt, max_tokens=reply_room(body), before=output.text, judge=judge
        )
        if isinstance(result, Declined):
            # Or every later turn would pay, and wait, for the same failure.
            _tried.put(thread, _identity(output), True)
            return result
        return result.text

    def _steps_around(self, message: int, thread: ThreadView) -> tuple[str, str]:
        turns = thread.turns
        starts = [index for index, turn in enumerate(turns[:message]) if turn.opens_step and turn.role == "assistant"]
        first = starts[-2:][0] if starts else message
        earlier, later = (
            "\n".join(
                " ".join([f"{turn.role}:", clip(turn.text, _STEPS_CHARACTERS // 4), *(c.label for c in turn.calls)])
                for turn in part
            )
            for part in (turns[first:message], turns[message + 1 :])
        )
        return clip(earlier, _STEPS_CHARACTERS // 4), clip(later, _STEPS_CHARACTERS * 3 // 4)

    def _judge(self, output: ToolOutput, goal: str, reply: str) -> Rewrite | Declined:
        text = tagged(reply, "output")
        if declined := fault(unframe(output.text).body, text, task=goal):
            return declined
        kept = estimate_tokens(retelling(output, text).text)
        if output.tokens - kept < self.min_saved_tokens and kept >= output.tokens * _MOST_KEPT_SHARE:
            return rejected("too_little_saved")
        return Rewrite(text)


def _identity(output: ToolOutput) -> Hashable:
    return output.place, output.call.id, len(output.text)
