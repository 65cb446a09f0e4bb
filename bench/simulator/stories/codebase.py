"""A small made-up Python project that can be searched, read and edited."""

import random
from dataclasses import dataclass

PROJECTS = {
    "storefront": ("order", "basket", "coupon", "shipment", "refund", "product", "review", "warehouse"),
    "timetable": ("booking", "room", "lesson", "teacher", "term", "holiday", "reminder", "waitlist"),
    "meterhub": ("reading", "meter", "tariff", "invoice", "outage", "site", "alert", "contract"),
}
FIELDS = ("status", "region", "owner_id", "priority", "currency", "channel", "revision", "source")
HEADER = '''"""Rules and queries for {thing}s."""

import logging
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from {project}.db import Session, select
from {project}.errors import Conflict, NotFound
from {project}.models import {Thing}

log = logging.getLogger(__name__)
PAGE_SIZE = {number}
'''
FUNCTIONS = {
    "find_{thing}s_by_{field}": '''(session: Session, {field}: str, page: int = 0) -> list[{Thing}]:
    """One page of the {thing}s with this {field}, newest first."""
    query = select({Thing}).where({Thing}.{field} == {field}).order_by({Thing}.created_at.desc())
    rows = session.scalars(query.offset(page * PAGE_SIZE).limit(PAGE_SIZE)).all()
    log.debug("found %d {thing}s by {field} on page %d", len(rows), page)
    return list(rows)
''',
    "change_{thing}_{field}": """(session: Session, {thing}_id: int, {field}: str) -> {Thing}:
    {thing} = session.get({Thing}, {thing}_id, with_for_update=True)
    if {thing} is None:
        raise NotFound(f"no {thing} with id {{{thing}_id}}")
    if {thing}.closed_at and {thing}.{field} != {field}:
        raise Conflict("the {field} of a closed {thing} cannot change")
    {thing}.{field} = {field}
    {thing}.updated_at = datetime.now(UTC)
    session.flush()
    return {thing}
""",
    "count_{thing}s_per_{field}": '''({thing}s: list[{Thing}], days: int = {number}) -> dict[str, int]:
    """Drafts are left out, as they are in the monthly report."""
    since = datetime.now(UTC) - timedelta(days=days)
    per_{field}: dict[str, int] = defaultdict(int)
    for {thing} in {thing}s:
        if {thing}.is_draft or {thing}.created_at < since:
            continue
        per_{field}[{thing}.{field} or "unknown"] += 1
    return dict(sorted(per_{field}.items()))
''',
    "check_{thing}_{field}": """(payload: dict[str, object]) -> list[str]:
    problems = []
    {field} = payload.get("{field}")
    if not isinstance({field}, str) or not {field}.strip():
        problems.append("a {thing} needs its {field}")
    elif len({field}) > {number}:
        problems.append("the {field} of a {thing} is at most {number} characters")
    return problems
""",
}


@dataclass(frozen=True)
class Function:
    path: str
    name: str
    thing: str
    field: str


class Codebase:
    def __init__(self, project: str) -> None:
        self.project, self.root = project, f"/home/dev/src/{project}"
        self.files: dict[str, str] = {}
        self.functions: list[Function] = []
        chance = random.Random(project)
        for thing in PROJECTS[project]:
            path = f"src/{project}/services/{thing}s.py"
            words = {"project": project, "thing": thing, "Thing": thing.title()}
            source = HEADER.format(**words, number=50)
            choices = [(name, field) for name in FUNCTIONS for field in FIELDS]
            for name, field in chance.sample(choices, chance.randint(10, 28)):
                filled = words | {"field": field, "number": str(chance.randint(14, 90))}
                source += f"\n\ndef {name.format(**filled)}{FUNCTIONS[name].format(**filled)}"
                self.functions.append(Function(path, name.format(**filled), thing, field))
            self.files[path] = source

    def search(self, word: str) -> str:
        return "\n".join(
            f"{path}:{number}:{line}"
            for path, source in self.files.items()
            for number, line in enumerate(source.splitlines(), 1)
            if word in line
        )

    def opening_of(self, function: Function) -> str:
        """Its first two lines, which an edit quotes."""
        source = self.files[function.path]
        return "\n".join(source[source.index(f"def {function.name}(") :].splitlines()[:2])

    def replace(self, path: str, old: str, new: str) -> None:
        self.files[path] = self.files[path].replace(old, new, 1)
