"""Each component's part in a request."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from proxy.accounting.differences import Sizes, is_component
from proxy.levers.registry import components
from proxy.outcome import ComponentRun, TextChange
from proxy.pipeline.originals import transcript
from proxy.pipeline.request import Prepared, Shaped

_MAX_CHANGES = 24


def component_runs(
    prepared: Prepared, sizes: Sizes | None, dollars: Mapping[str, float], *, repeated: bool = False
) -> tuple[ComponentRun, ...]:
    """`sizes` is None for a request that saved nothing because it failed."""
    gross: Counter[str] = Counter()
    unique: Counter[str] = Counter()
    by_detail: defaultdict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    for difference in sizes.differences if sizes else ():
        new = 0 if repeated else difference.new
        if is_component(difference.line):
            gross[difference.line] += difference.tokens
            unique[difference.line] += new
        if difference.detail:
            so_far = by_detail[difference.line].get(difference.detail, (0, 0))
            by_detail[difference.line][difference.detail] = so_far[0] + difference.tokens, so_far[1] + new
    ran = {run.component: run for run in prepared.runs}
    runs = {name: ran.get(name) or _replayed(name) for name in (*ran, *gross, *dollars)}
    return tuple(
        replace(
            run,
            acted=gross[name] > 0,
            skipped=run.skipped and not gross[name],
            saved_gross=gross[name],
            saved_unique=unique[name],
            saved_usd=dollars.get(name, 0.0),
            saved_by_detail=by_detail[name],
        )
        for name, run in runs.items()
    )


def _replayed(name: str) -> ComponentRun:
    """For a step that is no longer in the pipeline, and whose edits still stand."""
    known = components().get(name)
    return ComponentRun(component=name, kind=known.kind if known else "request", skipped=True)


def changes(shaped: Shaped) -> tuple[TextChange, ...]:
    """What this request rewrote anew, in the order of the conversation."""
    messages, record = shaped.conversation.messages, shaped.entry.record
    key = shaped.conversation.dialect.messages_key
    found = []
    for fold in record.folds:
        span = messages[fold.start : fold.stop]
        found.append((f"{key}[{fold.start}:{fold.stop}]", transcript(span), sum(m.tokens for m in span), fold))
    texts = []
    for edit in sorted(record.edits, key=lambda edit: (edit.revision, edit.place))[:_MAX_CHANGES]:
        slot = messages[edit.place.message].slots[edit.place.slot]
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in slot.path)
        texts.append((f"{key}[{edit.place.message}]{path}", slot.text, slot.tokens, edit))
    return tuple(
        TextChange(
            path=path,
            before=before,
            after=change.text,
            before_tokens=tokens,
            after_tokens=change.tokens,
            components=tuple(change.shares),
        )
        for path, before, tokens, change in [*found, *texts][:_MAX_CHANGES]
    )
