"""A hosted service as a child process, and people who use it.

with Hosted(upstream=provider.url) as service:
    ada, boss = service.register(), service.register(MANAGER)
    ada.ask()                                   # one request through the proxy, with her token
    boss.http.patch(f"/api/tenants/{ada.id}", json={"disabled": True})
"""

import itertools
import re
import sqlite3
from contextlib import closing

import httpx

from tests.support.product import NO_UPSTREAM, PATIENCE, Product, wait_until

MANAGER = "manager@example.com"
PASSWORD = "long enough 42"
PROVIDER_KEY = "sk-ant-the-callers-own-key"
QUESTION = {"model": "claude-sonnet-4-5", "max_tokens": 64, "messages": [{"role": "user", "content": "Hello"}]}
_numbers = itertools.count(1)


class Hosted(Product):
    """Has an upstream named `main` for Anthropic and one named `chat` for OpenAI, unless `upstreams` says otherwise.

    With `cheap_passwords` a forked service hashes them with one pass over little memory, which suits many sign-ups.
    """

    def __init__(self, *flags, upstream=NO_UPSTREAM, upstreams=None, env=None, cheap_passwords=False):
        hosted = {"UPSTREAMS": "upstreams.yaml", "CG_MAIL_DEV_SINK": "mail.txt", "MANAGER_EMAIL": MANAGER}
        hosted |= {"TEST_CHEAP_PASSWORDS": "1"} if cheap_passwords else {}
        super().__init__(*flags, upstream=upstream, env=hosted | (env or {}))
        (self.home / "mail.txt").touch()
        (self.home / "upstreams.yaml").write_text(
            upstreams
            or f"upstreams:\n- {{name: main, dialect: anthropic, base_url: '{upstream}'}}\n"
            f"- {{name: chat, dialect: openai, base_url: '{upstream}'}}\n"
        )

    def browser(self):
        """A client with its own cookies, and its own address, so that it has its own limits."""
        number = next(_numbers)
        headers = {"origin": self.url, "x-forwarded-for": f"10.0.{number >> 8}.{number & 255}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)

    def sql(self, statement, *values):
        """Changes the accounts database behind the service's back, as time would."""
        with closing(sqlite3.connect(self.data_dir / "accounts.db", timeout=PATIENCE)) as database, database:
            database.execute(statement, values)

    def mail_to(self, email):
        return [mail for mail in (self.home / "mail.txt").read_text().split("To: ") if mail.startswith(email.lower())]

    def code_for(self, email, action=""):
        """The newest code that was mailed to an address, for the action that its subject names."""
        mails = wait_until(lambda: [mail for mail in self.mail_to(email) if f"code to {action}" in mail])
        return re.search(r"^ +(\d{6})$", mails[-1], re.MULTILINE)[1]

    def register(self, email=None, **more):
        http, email = self.browser(), email or f"user{next(_numbers)}@example.com"
        http.post("/api/register", json={"email": email, "password": PASSWORD, **more}).raise_for_status()
        answer = http.post("/api/verify", json={"email": email, "code": self.code_for(email)}).raise_for_status().json()
        return Person(self, http, answer["tenant"], answer["token"])

    def sign_in(self, email, password=PASSWORD):
        """Another browser, signed in."""
        http = self.browser()
        http.post("/api/login", json={"email": email, "password": password}).raise_for_status()
        http.post("/api/verify", json={"email": email, "code": self.code_for(email)}).raise_for_status()
        return http

    def ask(self, headers, body=QUESTION):
        return self.http.post("/anthropic/v1/messages", json=body, headers=headers)


class Person:
    def __init__(self, service, http, tenant, token):
        self.service, self.http, self.token = service, http, token
        self.id, self.email = tenant["id"], tenant["email"]

    @property
    def headers(self):
        """What this person's agent sends."""
        return {"x-context-guru-token": self.token, "x-api-key": PROVIDER_KEY}

    def ask(self, body=QUESTION):
        return self.service.ask(self.headers, body)

    def get(self, path, **params):
        return self.http.get(f"/api/{path}", params=params or None).raise_for_status().json()

    def requests(self, count):
        """This account's rows, newest first, once there are that many."""
        return wait_until(lambda: len(rows := self.get("requests", tenant="me")["requests"]) >= count and rows)

    def has_a_hold(self):
        return any("ping_reason" not in thread for thread in self.get("keepalive/live", tenant="me")["threads"])

    def submit(self, path, **fields):
        """Posts a form, as a browser that has loaded its page would."""
        if "csrftoken" not in self.http.cookies:
            self.http.get("/dashboard/settings/")
        return self.http.post(path, data=fields | {"csrfmiddlewaretoken": self.http.cookies["csrftoken"]})
