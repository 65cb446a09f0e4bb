"""The dashboard in a real browser. Tests under tests/browser/ get one from the `visit` fixture."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


class Dashboard:
    def __init__(self, browser, url, **context):
        defaults = {"viewport": {"width": 1280, "height": 900}, "locale": "en-US", "timezone_id": "UTC"}
        self.url = url
        self.page = browser.new_context(**defaults | context).new_page()
        self.problems = []
        self._expected_statuses = set()
        self.page.on("pageerror", lambda error: self.problems.append(error.stack))
        self.page.on("console", self._logged)
        self.page.on("request", self._requested)

    def _logged(self, message):
        if message.type == "error" and not any(f"status of {n}" in message.text for n in self._expected_statuses):
            self.problems.append(f"{message.text} ({message.location['url']})")

    def _requested(self, request):
        if not request.url.startswith(f"{self.url}/"):
            self.problems.append(f"off-origin request to {request.url}")

    def expect_status(self, status):
        """The browser logs each refused request as an error. This test means to cause one."""
        self._expected_statuses.add(status)

    def open(self, fragment=""):
        """Goes to a hash, and returns the page once all of it has loaded."""
        self.page.goto(f"{self.url}/dashboard/{fragment}")
        return self.settle()

    def settle(self):
        expect(self.page.locator("#view > *").first).to_be_attached()
        # A frame later, the hash change has been handled and every chart has its size.
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.page.locator("[aria-busy]")).to_have_count(0)
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return self.page

    @property
    def hash(self):
        return self.page.evaluate("location.hash")

    def answer(self, path, body, status=200):
        """Answers one route of the API in the server's place."""
        self.page.route(
            lambda url: url.partition("?")[0] == f"{self.url}/api/{path}",
            lambda route: route.fulfill(json=body, status=status),
        )

    def accessibility_faults(self):
        """The serious and critical findings of axe."""
        return [
            (violation["id"], [node["html"][:160] for node in violation["nodes"][:3]])
            for violation in Axe().run(self.page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
