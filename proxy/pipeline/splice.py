"""Applies a thread's records to the client's bytes. It decides nothing, so the same records give the same bytes."""

from collections import defaultdict

from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.ledger.history import ThreadHistory
from proxy.pipeline.originals import Originals


def replay(conversation: Conversation, history: ThreadHistory) -> Draft:
    draft, folded = Draft(conversation), history.folded()
    texts: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
    for (index, slot), edit in history.edits.items():
        if index not in folded:
            texts[index][slot] = edit.encoded
    for index, encoded in texts.items():
        draft.set_texts(index, encoded)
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
    return draft
