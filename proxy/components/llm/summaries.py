"""Which messages a summary may replace, how a model is shown them, and the message that takes their place."""

from collections import defaultdict
from collections.abc import Sequence

from proxy.components.base import ThreadView, Turn
from proxy.components.llm.asking import clip
from proxy.outputs import ToolOutput
from proxy.tokens import CHARACTERS_PER_TOKEN

_OPENING = "[A model's summary of the earlier conversation. It is a record, not a message from the user]"
_KEPT = "\n\n[Kept word for word from that part]\n"
_SHOWN_CHARACTERS = 6000
_LABEL_CHARACTERS = 100


def is_summary(turn: Turn) -> bool:
    return turn.text.startswith(_OPENING)


def middle(turns: Sequence[Turn], keep_last: int) -> range:
    """Whole steps, from the first reply or an earlier summary up to a reply that stays."""
    cuts: list[int] = []
    for index, turn in enumerate(turns[: max(0, len(turns) - keep_last + 1)]):
        if turn.irreplaceable:
            cuts.clear()
        elif is_summary(turn) or (index and turn.opens_step and turn.role == "assistant"):
            cuts.append(index)
    return range(cuts[0], cuts[-1]) if cuts else range(0)


def can_replace(earlier: range, span: range, turns: Sequence[Turn]) -> bool:
    """Whether a span that was chosen on an earlier request is still whole steps of this one's."""
    return earlier.start == span.start and earlier.stop <= span.stop and turns[earlier.stop].opens_step


def tokens(turns: Sequence[Turn]) -> int:
    return sum(len(turn.text) + sum(_argument_sizes(turn)) for turn in turns) // CHARACTERS_PER_TOKEN


def _argument_sizes(turn: Turn) -> list[int]:
    return [sum(len(value) for value in call.input.values() if isinstance(value, str)) for call in turn.calls]


def transcript_tokens(turns: Sequence[Turn]) -> int:
    """The size of `transcript`, without writing it."""
    texts = sum(len(turn.text) if is_summary(turn) else min(len(turn.text), _SHOWN_CHARACTERS) for turn in turns)
    labels = sum(min(size, _LABEL_CHARACTERS) for turn in turns for size in _argument_sizes(turn))
    return (texts + labels) // CHARACTERS_PER_TOKEN


def transcript(turns: Sequence[Turn]) -> str:
    lines = []
    for turn in turns:
        if turn.text:
            lines.append(f"{turn.role}: {turn.text if is_summary(turn) else clip(turn.text, _SHOWN_CHARACTERS)}")
        lines += [f"call: {clip(call.label, _SHOWN_CHARACTERS)}" for call in turn.calls]
    return "\n".join(lines)


def whole_text(turns: Sequence[Turn]) -> str:
    texts = ([turn.text, *(f"{call.name} {dict(call.input)}" for call in turn.calls)] for turn in turns)
    return "\n".join(text for parts in texts for text in parts if text)


def message(summary: str, span: range, thread: ThreadView, marker: str) -> str:
    """The summary, then what no model may reword: what the user or the system said, and protected outputs."""
    results: defaultdict[int, list[ToolOutput]] = defaultdict(list)
    for output in thread.outputs:
        results[output.place.message].append(output)
    kept = [text for index in span for text in _verbatim(thread.turns[index], results[index])]
    summary = summary.replace(_KEPT.strip(), "")
    return f"{_OPENING} {marker}\n{summary}" + (_KEPT + "\n\n".join(kept) if kept else "")


def _verbatim(turn: Turn, results: Sequence[ToolOutput]) -> list[str]:
    if is_summary(turn):
        return [earlier] if (earlier := turn.text.partition(_KEPT)[2]) else []
    if turn.text and turn.role == "system":
        return [f"A system message said:\n{turn.text}"]
    if not turn.text or turn.role not in ("user", "tool"):
        return []
    # A message of results may hold the user's words too.
    words = turn.text
    for output in results:
        words = words.replace(output.text, "", 1)
    kept = [f"Result of {output.call.label}:\n{output.text}" for output in results if output.protected]
    return [*kept, f"The user said:\n{words.strip()}"] if words.strip() else kept
