"""A form may stand open while others change what it shows. Saving it writes only what its user changed."""

import json
from copy import copy
from typing import Any

from django import forms
from django.utils.functional import cached_property


def _lines(value: Any) -> Any:
    """A browser ends every line with CRLF."""
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


class EditForm(forms.Form):
    """Carries the values that it was opened with, and compares with those. A post without them is compared with now."""

    opened_with = forms.JSONField(widget=forms.HiddenInput, required=False)

    def remember_values(self) -> None:
        """Call it once `initial` has what is stored now."""
        self.current = {name: self[name].initial for name in self.fields if name != "opened_with"}
        self.initial["opened_with"] = self.current
        # After Back or Reload a browser would put the old values into the new page, where they look like edits.
        for name in self.fields:
            self.fields[name].widget.attrs["autocomplete"] = "off"

    @property
    def shown(self) -> dict[str, Any]:
        return self.current | (self.cleaned_data.get("opened_with") or {})

    @cached_property
    def changed_data(self) -> list[str]:
        shown = self.shown
        return [name for name in self.current if self._differs(name, shown[name], self[name].data)]

    @property
    def changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data if name in self.cleaned_data}

    def _differs(self, name: str, before: Any, after: Any) -> bool:
        field = self.fields[name]
        return field.has_changed(field.to_python(_lines(before)), _lines(after))

    def clean_opened_with(self) -> dict[str, Any]:
        shown = self.cleaned_data["opened_with"] or {}
        if not isinstance(shown, dict):
            raise forms.ValidationError("Reload the page.")
        return {name: self.fields[name].to_python(shown[name]) for name in self.current if name in shown}

    def clean(self) -> None:
        """A document is saved whole, so it would take another's change with it."""
        for name in self.changed_data:
            now = self.current[name]
            if isinstance(self.fields[name].widget, forms.Textarea) and self._differs(name, self.shown[name], now):
                self.data = data = copy(self.data)
                data["opened_with"] = json.dumps(self.shown | {name: now})  # type: ignore[index]
                self.add_error(
                    name,
                    f"This changed after you opened the page. Save again to replace what it is now: {now or 'empty'}",
                )
