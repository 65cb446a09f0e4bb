"""What users think of the service."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Any

from django.conf import settings
from django.utils import timezone
from pydantic import Field, field_validator

from tenants import limits, mail
from tenants.models import Feedback, Role, Tenant
from tenants.services.background import later
from tenants.services.fields import Input, Storable, text_of

AGENTS = {"claude-code": "Claude Code", "codex": "Codex", "other": "Another agent"}
QUESTIONS = {
    "overall": "How is it overall?",
    "performance": "How well does your agent work through it?",
    "compaction": "How well does it keep what matters when it shortens output?",
    "latency": "How fast does it feel?",
    "dashboard": "How useful is the dashboard?",
    "ease": "How easy was it to set up?",
    "recommend": "How likely are you to recommend it?",
}
SCORES = range(1, 6)
SHORTEST_COMMENT, LONGEST_COMMENT = 50, 4000
_PER_MINUTE = 10


class Submission(Input):
    agent: str
    scores: dict[str, Annotated[int, Field(ge=SCORES[0], le=SCORES[-1])]]
    comment: Annotated[str, text_of(LONGEST_COMMENT), Storable]

    @field_validator("agent")
    @classmethod
    def _known_agent(cls, agent: str) -> str:
        if agent not in AGENTS:
            raise ValueError(f"choose from {', '.join(AGENTS)}")
        return agent

    @field_validator("scores")
    @classmethod
    def _one_for_each_question(cls, scores: dict[str, int]) -> dict[str, int]:
        if missing := [name for name in QUESTIONS if name not in scores]:
            raise ValueError(f"give a score for {', '.join(missing)}")
        if len(scores) > len(QUESTIONS):
            raise ValueError(f"the only questions are {', '.join(QUESTIONS)}")
        return scores

    @field_validator("comment")
    @classmethod
    def _says_something(cls, comment: str) -> str:
        if len(" ".join(comment.split())) < SHORTEST_COMMENT:
            raise ValueError(f"write at least {SHORTEST_COMMENT} characters")
        return comment


def submit(author: Tenant, given: Submission) -> Feedback:
    """Stored first, so that a mail server that is down loses nothing."""
    limits.attempt("submissions", _PER_MINUTE, author.pk)
    feedback = Feedback.objects.create(tenant_id=author.pk, email=author.email, **given.model_dump())
    later(lambda: _mail(feedback))
    return feedback


def _mail(feedback: Feedback) -> None:
    managers = list(Tenant.objects.filter(role=Role.MANAGER, disabled=False).values_list("email", flat=True))
    if to := managers or [address for address in [settings.HOSTED.manager_email] if address]:
        scores = "".join(f"{feedback.scores[name]}/5  {question}\n" for name, question in QUESTIONS.items())
        body = f"Agent: {AGENTS[feedback.agent]}\n\n{scores}\n{feedback.comment}\n"
        mail.send(to, f"context-guru feedback from {feedback.email}", body)
        Feedback.objects.filter(pk=feedback.pk).update(mailed_at=timezone.now())


def summary(submissions: Sequence[Feedback]) -> dict[str, Any]:
    by_day, by_agent = defaultdict(list), defaultdict(list)
    for each in submissions:
        by_day[int(each.created_at.timestamp()) // 86400 * 86400_000].append(each.scores["overall"])
        by_agent[each.agent].append(each)
    return _figures(submissions) | {
        "trend": [{"day": day, "n": len(scores), "mean": fmean(scores)} for day, scores in sorted(by_day.items())],
        "unmailed": sum(each.mailed_at is None for each in submissions),
        "by_agent": {agent: _figures(theirs) for agent, theirs in sorted(by_agent.items())},
    }


def _figures(submissions: Sequence[Feedback]) -> dict[str, Any]:
    given = {name: [each.scores[name] for each in submissions] for name in QUESTIONS}
    return {
        "n": len(submissions),
        "dimensions": [
            {
                "dimension": name,
                "n": len(scores),
                "mean": fmean(scores) if scores else None,
                "dist": [scores.count(score) for score in SCORES],
            }
            for name, scores in given.items()
        ],
        # On a scale of five, a 5 promotes and a 3 or less detracts.
        "nps": 100 * fmean((score == 5) - (score <= 3) for score in given["recommend"]) if submissions else None,
    }
