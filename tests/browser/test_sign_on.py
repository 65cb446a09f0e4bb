"""Sign-on against a real provider, the npm package oidc-provider, on another site than the service's."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import Dashboard, new_page
from tests.support.hosted import Hosted
from tests.support.product import free_port

ROOT = Path(__file__).parents[2]
SECRET = "a secret+with/signs~%"
ADA = {"email": "ada@example.com", "email_verified": True, "name": "Ada", "groups": ["leads", "team-web"]}


@pytest.fixture
def company(tmp_path):
    """The service, and the provider's process."""
    if not (os.environ.get("CI") or (shutil.which("node") and (ROOT / "node_modules/oidc-provider").is_dir())):
        pytest.skip("oidc-provider is not installed; run `npm install`")
    port, people = free_port(), tmp_path / "people.json"
    people.write_text(json.dumps({"ada": ADA}))
    env = {
        "OIDC_ISSUER": f"http://localhost:{port}",
        "OIDC_CLIENT_ID": "guru",
        "OIDC_CLIENT_SECRET": SECRET,
        "OIDC_NAME": "Acme ID",
        "OIDC_ONLY": "true",
        "OIDC_SCOPES": "email,profile,groups",
        "OIDC_LEAD_GROUPS": "leads",
        "OIDC_TEAM_GROUPS": "team-*",
    }
    with Hosted(env=env) as service:
        arguments = [str(port), f"{service.url}/dashboard/sign-on/callback/", SECRET, people]
        command = ["node", ROOT / "tests/support/identity_provider.mjs", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider:
            try:
                assert "ready\n" in provider.stdout
                yield service, provider
            finally:
                provider.kill()


def test_a_person_signs_on_goes_back_and_outlasts_the_provider(browser, company):
    service, provider = company
    with new_page(browser).context as context:
        [page], wanted, asked = context.pages, f"{service.url}/dashboard/settings/?from=a%20link", []
        page.on("request", lambda request: asked.append(request.url))
        button = page.get_by_role("link", name="Sign in with Acme ID")
        page.goto(wanted)
        assert Dashboard(page, service.url).accessibility_faults() == []
        button.click()
        page.get_by_label("User").fill("ada")
        page.get_by_role("button", name="Go").click()
        page.wait_for_url(wanted)
        expect(page.locator("#view")).to_contain_text("role and team come from your groups")
        account = context.request.get(f"{service.url}/api/me").json()["tenant"]
        assert (account["label"], account["role"], account["team"]) == ("Ada", "lead", "web")

        provider.kill()
        page.goto(next(url for url in asked if "/callback/?code=" in url))
        assert page.url == wanted
        page.go_back()
        expect(page.get_by_role("heading", level=1)).to_have_text("Settings")

        context.clear_cookies()
        page.goto(wanted)
        button.click()
        expect(page.get_by_role("main")).to_contain_text("cannot reach Acme ID")
