"""The forms for a configuration: an account's, or the default."""

from django import forms

from proxy.cachemodel.config import STRATEGIES
from proxy.errors import BadOption
from proxy.levers.registry import components
from proxy.levers.toolfilter import Toolfilter
from proxy.presets import PRESETS
from tenants.models import Service
from tenants.pages.actions import EditAction
from tenants.services import accounts, configs
from tenants.services.fields import checked

_MODES = [("sync", "sync: change requests"), ("observe", "observe: only report")]
_OWN_STEPS = "custom"


class _OfAnAccount(EditAction):
    done = "Saved. It applies from the next request."
    unset = "Follow the default"

    def stored(self) -> tuple[str, str]:
        """The document, and the one beneath it."""
        return self.account.config_yaml, Service.current().default_config

    def store(self, text: str) -> None:
        accounts.update(self.actor, self.account, checked(accounts.Changes, {"config_yaml": text}))


class _OfTheService(_OfAnAccount):
    unset = "Built-in default"

    def stored(self) -> tuple[str, str]:
        return Service.current().default_config, ""

    def store(self, text: str) -> None:
        configs.set_default(self.actor, text)


class ChoicesForm(_OfAnAccount):
    preset = forms.ChoiceField(required=False)
    strategy = forms.ChoiceField(label="Cache strategy", required=False)
    mode = forms.ChoiceField(required=False)
    steps = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "toggles"}),
        help_text="A change here replaces the preset's list. Choosing a preset, or the default, resets it.",
    )

    def prepare(self) -> None:
        own, beneath = self.stored()
        inherited = configs.in_force("", beneath)
        for name, unset, options in (
            ("preset", configs.preset_name(inherited), [(name, name) for name in PRESETS]),
            ("strategy", inherited.cache.strategy, [(name, name) for name in STRATEGIES]),
            ("mode", inherited.mode, _MODES),
        ):
            self.fields[name].choices = [("", f"{self.unset} ({unset})"), *options]  # type: ignore[attr-defined]
        optional = sorted(components().keys() - {Toolfilter.name})
        self.fields["steps"].choices = [(name, name) for name in optional]  # type: ignore[attr-defined]
        config = configs.in_force(own, beneath)
        try:
            written = configs.document(own)
        except BadOption:
            written = {}
        self.initial = {name: getattr(config, name) for name in ("preset", "mode") if name in written}
        # A choice of its own, so that going back to the preset that the steps came from is a change.
        if written.get("pipeline"):
            self.initial["preset"] = _OWN_STEPS
        if _OWN_STEPS in (self.initial.get("preset"), self["preset"].data):
            self.fields["preset"].choices += [(_OWN_STEPS, "custom: the steps ticked below")]  # type: ignore[attr-defined]
        self.initial["steps"] = [step.name for step in config.steps if step.name in optional]
        if "cache" in written and "strategy" in config.cache.model_fields_set:
            self.initial["strategy"] = config.cache.strategy

    def act(self) -> None:
        changes = self.changes
        ticked = changes.pop("steps", None)
        if changes.get("preset") == _OWN_STEPS:
            del changes["preset"]
        if ticked is not None and "preset" not in changes:
            # Only the boxes that were clicked count, and the steps that stay keep their order.
            shown = self.shown["steps"]
            stay = [step for step in self.initial["steps"] if step in ticked or step not in shown]
            changes["pipeline"] = list(dict.fromkeys([*stay, *(step for step in ticked if step not in shown)]))
            changes |= {} if changes["pipeline"] else {"preset": "off"}
        self.store(configs.with_choices(self.stored()[0], **changes))


class YamlForm(_OfAnAccount):
    config_yaml = forms.CharField(
        label="YAML",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 8, "spellcheck": "false", "class": "code"}),
        help_text="The same keys as a --config file. A key that is left out follows the default.",
    )

    def prepare(self) -> None:
        self.initial["config_yaml"] = self.stored()[0]

    def act(self) -> None:
        if self.changes:
            self.store(self.cleaned_data["config_yaml"].replace("\r\n", "\n"))


class DefaultChoices(ChoicesForm, _OfTheService):
    pass


class DefaultDocument(YamlForm, _OfTheService):
    pass
