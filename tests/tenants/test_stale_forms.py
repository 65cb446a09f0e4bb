"""Each test opens a form, changes the account from elsewhere, and then saves the form."""

from html.parser import HTMLParser

import pytest

SETTINGS = "/dashboard/settings/"


class OpenForm(HTMLParser):
    """What a browser would post for the form on a page that has the named field."""

    def __init__(self, person, path, field, page=None):
        super().__init__()
        self.person, self.path, self.forms, self.control = person, path, [], None
        self.feed(page or person.http.get(path).text)
        [self.values] = [form for form in self.forms if field in form]

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append({})
        elif tag in ("input", "select", "textarea") and "name" in given and self.forms:
            self.control = self.forms[-1].setdefault(given["name"], [])
            if tag == "input" and (given["type"] != "checkbox" or "checked" in given) and given["type"] != "submit":
                self.control.append(given.get("value", "on" if "checked" in given else ""))
        elif tag == "option" and "selected" in given:
            self.control.append(given["value"])

    def handle_data(self, text):
        if self.lasttag == "textarea" and self.control == []:
            self.control.append(text.removeprefix("\n").replace("\n", "\r\n"))

    def save(self, **edits):
        return self.person.http.post(self.path, data=self.values | edits)


def change(manager, user, **fields):
    manager.http.patch(f"/api/tenants/{user.id}", json=fields).raise_for_status()


def stored(manager, user):
    return next(each for each in manager.get("tenants")["tenants"] if each["id"] == user.id)


@pytest.mark.parametrize("page", ["/dashboard/tenants/{}/", "/admin/tenants/tenant/{}/change/"])
def test_an_account_that_was_disabled_meanwhile_stays_so(manager, user, page):
    change(manager, user, role="manager", config_yaml="# Ours\npreset: safe\n")
    form = OpenForm(manager, page.format(user.id), "max_rows")
    meanwhile = {"disabled": True, "disabled_reason": "Left", "role": "user", "config_yaml": "preset: economy\n"}
    change(manager, user, **meanwhile)
    assert form.save(max_rows=7).status_code == 302
    assert stored(manager, user).items() >= (meanwhile | {"max_rows": 7}).items()
    assert OpenForm(manager, page.format(user.id), "max_rows").save(disabled=[]).status_code == 302
    assert not stored(manager, user)["disabled"]


def test_capture_that_was_turned_off_meanwhile_stays_off(manager, user):
    first, second = OpenForm(user, SETTINGS, "capture_content"), OpenForm(user, SETTINGS, "capture_content")
    first.save(capture_content=[])
    second.save(keepalive_opt_out="on")
    assert stored(manager, user).items() >= {"capture_content": False, "keepalive_opt_out": True}.items()


def test_a_form_that_comes_back_with_an_error_still_knows_what_it_showed(manager, user):
    form = OpenForm(user, SETTINGS, "holdout")
    change(manager, user, label="Renamed")
    refused = form.save(holdout=5)
    OpenForm(user, SETTINGS, "holdout", refused.text).save(holdout=0.5)
    assert stored(manager, user).items() >= {"label": "Renamed", "holdout": 0.5}.items()
    assert form.save(opened_with="[1]").status_code == form.save(opened_with='{"holdout": []').status_code == 400


def test_only_the_steps_that_were_clicked_change(manager, user):
    change(manager, user, config={"pipeline": ["dedup", "collapse"]})
    form = OpenForm(manager, f"/dashboard/tenants/{user.id}/", "steps")
    change(manager, user, config={"mode": "observe", "pipeline": ["dedup"]})
    form.save(steps=["dedup", "collapse", "textclean"])
    assert stored(manager, user)["config_yaml"] == "mode: observe\npipeline:\n- dedup\n- textclean\n"


@pytest.mark.parametrize("page", ["/dashboard/tenants/{}/", "/admin/tenants/tenant/{}/change/"])
def test_a_document_that_two_people_edited_is_replaced_only_knowingly(manager, user, page):
    form = OpenForm(manager, page.format(user.id), "config_yaml")
    change(manager, user, config_yaml="mode: observe")
    form.save()
    warned = form.save(config_yaml="preset: safe").text
    assert ("what it is now: mode: observe" in warned, stored(manager, user)["config_yaml"]) == (True, "mode: observe")
    OpenForm(manager, form.path, "config_yaml", warned).save()
    assert stored(manager, user)["config_yaml"] == "preset: safe"
