"""Applies a thread's records to the client's bytes. It decides nothing, so the same records give the same bytes."""

from collections import defaultdict

from proxy.components.base import Declined
from proxy.components.cacheinject import Cacheinject
from proxy.components.cachesplit import split_point
from proxy.dialects.anthropic import marks
from proxy.dialects.conversation import Conversation
from proxy.markers import EXPAND_TOOL
from proxy.pipeline.originals import Originals
from proxy.pipeline.removal import remove_skills, remove_tools
from proxy.pipeline.request import Shaped, StepTrace


def replay(shaped: Shaped) -> None:
    _replay_head(shaped)
    conversation, history, draft = shaped.conversation, shaped.history, shaped.draft
    folded = history.folded()
    texts: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
    for (index, slot), edit in history.edits.items():
        if index not in folded:
            texts[index][slot] = edit.encoded
    for index, encoded in texts.items():
        draft.set_texts(index, encoded)
    remove_skills(shaped)
    if history.rounds:
        originals = Originals(conversation, history)
        for turn in conversation.replies:
            # A turn that was paused holds several replies, and each may hide rounds.
            stop = turn.stop
            for start in reversed(turn):
                if start in history.rounds and start not in folded:
                    conversation.dialect.restore(draft, range(start, stop), history.rounds[start], originals.answer)
                    stop = start
    for fold in history.folds:
        draft.replace_run(range(fold.start, fold.stop), [conversation.dialect.user_message(fold.text)])


def _replay_head(shaped: Shaped) -> None:
    conversation, head, draft = shaped.conversation, shaped.entry.record.head, shaped.draft
    remove_tools(shaped)
    if (
        head.expand
        and conversation.dialect.can_hide_rounds(conversation)
        and EXPAND_TOOL not in conversation.tools.names
    ):
        draft.tools = conversation.dialect.with_expand_tool(draft.tools or conversation.tools.raw)
        shaped.expand_tool = conversation.dialect.expand_tool
        shaped.hides_rounds = True
    if (
        head.split
        and conversation.system.marks
        and not isinstance(point := split_point(conversation.system.blocks), Declined)
    ):
        marks.split_system(draft, *point)
        shaped.split_stable = conversation.system.blocks[point[0]][: point[1]]


def spare_marks(conversation: Conversation) -> int:
    """How many cache marks we may add."""
    return max(0, marks.MAX_MARKS - len(conversation.marks)) if conversation.dialect.provider == "anthropic" else 0


def place_marks(shaped: Shaped, inject: Cacheinject | None, run: StepTrace) -> None:
    """Cache marks are never replayed: they are the client's own, and these."""
    spare = spare_marks(shaped.conversation)
    marked = {index for index, _ in shaped.conversation.message_marks}
    spare -= _place_anchors(shaped, spare, marked) if spare else 0
    if inject is None:
        return
    previous = shaped.entry.parent
    for index in inject.wanted(len(shaped.conversation.messages), previous.record.length if previous else 0):
        lifetime = _fitting_lifetime(shaped.conversation, index, 3600 if inject.ttl == "1h" else 300)
        if spare > 0 and index not in marked and marks.add(shaped.draft, index, lifetime):
            spare -= 1
            run.mutated = run.offered = shaped.injected_marks = True
    if not run.mutated:
        run.decline("no_markable_block" if spare else "no_spare_breakpoint")


def _place_anchors(shaped: Shaped, spare: int, marked: set[int]) -> int:
    """A mark on the last revised message lets the next revision read up to there. Returns how many were added."""
    record, previous, conversation = shaped.entry.record, shaped.entry.parent, shaped.conversation
    if record.anchor is None or not marked:
        return 0
    anchors = [record.anchor]
    old_anchor = previous.record.anchor if previous else None
    if old_anchor is not None and old_anchor < (record.revised_from or 0):
        anchors.insert(0, old_anchor)
    anchors = [index for index in anchors if index not in marked and index < max(marked)]
    borrowed = len(anchors) > spare and len(conversation.system.marks) > 1
    if borrowed:
        marks.borrow_from_system(shaped.draft)
    added = [
        index
        for index in anchors[: spare + borrowed]
        if marks.add(shaped.draft, index, next(ttl for at, ttl in conversation.message_marks if at > index))
    ]
    marked.update(added)
    return len(added) - borrowed


def _fitting_lifetime(conversation: Conversation, index: int, wanted: int) -> int:
    """Longer lifetimes must come before shorter ones."""
    later = [ttl for at, ttl in conversation.message_marks if at > index]
    earlier = conversation.marks[: len(conversation.marks) - len(later)]
    return max(later) if later else min([wanted, *earlier])
