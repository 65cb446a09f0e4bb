"""The Feedback tab: a form for everyone, and the answers for managers."""

from django import forms
from django.http import HttpRequest, HttpResponse

from tenants.models import Feedback
from tenants.pages.actions import Action, serve, signed_in
from tenants.services import feedback
from tenants.services.fields import checked

_NEWEST = 30


class _Text(forms.CharField):
    def to_python(self, value: str | None) -> str | None:
        """A browser counts a line break as one character, and sends two."""
        return super().to_python(value and value.replace("\r\n", "\n"))


class Submit(Action):
    done = "Thank you. The managers of this service have your feedback."
    agent = forms.ChoiceField(label="Your agent", choices=feedback.AGENTS.items())
    comment = _Text(
        label="What works, and what should change?",
        min_length=feedback.SHORTEST_COMMENT,
        max_length=feedback.LONGEST_COMMENT,
        widget=forms.Textarea({"rows": 5}),
        help_text=f"At least {feedback.SHORTEST_COMMENT} characters. Managers see it with your address.",
    )

    def prepare(self) -> None:
        scale = [(score, str(score)) for score in feedback.SCORES]
        for name, question in feedback.QUESTIONS.items():
            widget = forms.RadioSelect({"class": "scale"})
            self.fields[name] = forms.TypedChoiceField(label=question, choices=scale, coerce=int, widget=widget)
        self.order_fields(["agent", *feedback.QUESTIONS])

    def act(self) -> None:
        given = self.cleaned_data
        scores = {name: given.pop(name) for name in feedback.QUESTIONS}
        feedback.submit(self.actor, checked(feedback.Submission, given | {"scores": scores}))


def feedback_tab(request: HttpRequest) -> HttpResponse:
    context = {}
    if signed_in(request).is_manager:
        submissions = list(Feedback.objects.all())
        summary = feedback.summary(submissions)
        answers = zip(feedback.QUESTIONS.values(), summary["dimensions"], strict=True)
        context = {"summary": summary, "answers": list(answers), "submissions": submissions[:_NEWEST]}
    return serve(request, "feedback", "tenants/feedback.html", {"form": Submit}, context)
