"""Each component's part in a request."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from proxy.accounting.differences import FILTER, OUR_COSTS, Sizes
from proxy.components.base import Reducer, Reviser
from proxy.components.registry import components
from proxy.outcome import Change, ComponentRun
from proxy.pipeline.originals import transcript
from proxy.pipeline.removal import filter_run
from proxy.pipeline.request import Prepared, Shaped, StepTrace

_MAX_CHANGES = 24


def _kind(name: str) -> str:
    component = components().get(name)
    if component and issubclass(component, Reviser):
        return "history"
    if component and issubclass(component, Reducer):
        return "offload" if component.loses else "lossless"
    return "request"


def component_runs(prepared: Prepared, sizes: Sizes | None, dollars: Mapping[str, float]) -> tuple[ComponentRun, ...]:
    """`sizes` is None for a request that saved nothing because it failed."""
    gross: Counter[str] = Counter()
    unique: Counter[str] = Counter()
    by_detail: defaultdict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    first_time = prepared.shaped is not None and not prepared.shaped.entry.billed
    for difference in sizes.differences if sizes else ():
        if difference.line not in (*OUR_COSTS, FILTER):
            gross[difference.line] += difference.tokens
            unique[difference.line] += difference.new * first_time
        if difference.detail:
            so_far = by_detail[difference.line].get(difference.detail, (0, 0))
            by_detail[difference.line][difference.detail] = (
                so_far[0] + difference.tokens,
                so_far[1] + difference.new * first_time,
            )
    ran = prepared.runs | (filter_run(prepared.request, prepared.shaped) if prepared.shaped else {})
    runs = {name: ran.get(name) or StepTrace() for name in (*ran, *gross, *dollars)}
    return tuple(
        ComponentRun(
            component=name,
            kind=_kind(name),
            acted=gross[name] > 0,
            mutated=run.mutated,
            reverted=run.reverted,
            skipped=not run.offered and not gross[name],
            saved_gross=gross[name],
            saved_unique=unique[name],
            saved_usd=dollars.get(name, 0.0),
            duration_ms=run.seconds * 1000,
            err=run.error,
            gates=dict(run.gates),
            details=dict(run.details),
            saved_by_detail=by_detail[name],
            discarded=run.discarded,
        )
        for name, run in runs.items()
    )


def changes(shaped: Shaped) -> tuple[Change, ...]:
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
        Change(
            path=path,
            before=before,
            after=change.text,
            before_tokens=tokens,
            after_tokens=change.tokens,
            components=tuple(change.shares),
        )
        for path, before, tokens, change in [*found, *texts][:_MAX_CHANGES]
    )
