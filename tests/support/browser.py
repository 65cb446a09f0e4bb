"""The dashboard in a real browser. Tests under tests/browser/ get one from the `visit` fixture."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from dashboard.navigation import TABS

MARKUP = "<img src=x onerror=alert(1)>"
CACHED = {"TEST_CACHE_STATIC_FILES": "1"}
"""For a product that many visits share. Asking again for each static file is half of what a visit costs."""
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
# Rows beyond the first few repeat them, and axe's time grows with each.
RUN_AXE = """axe.run({exclude: [":is(tbody, .diff-lines) > :nth-child(n + 13)"]}, {resultTypes: ["violations"]})"""
SCROLLING_SIDEWAYS = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.ariaLabel)"


def new_page(browser, **context):
    return browser.new_context(**{"viewport": DESKTOP, "locale": "en-US", "timezone_id": "UTC"} | context).new_page()


class Dashboard:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.problems = []
        self.asked = []
        """Every API request so far, from `/api/` on."""
        self._expected_statuses = set()
        self._listeners = {"pageerror": self._failed, "console": self._logged, "request": self._requested}
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def leave(self):
        """Makes the page fit for another test."""
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        self.page.unroute_all(behavior="ignoreErrors")
        if self.page.url.startswith(self.url):
            self.page.evaluate("localStorage.clear()")
        self.page.goto("about:blank")
        self.page.context.clear_cookies()
        self.page.set_viewport_size(DESKTOP)
        self.page.emulate_media(color_scheme="light")
        self.page.mouse.move(0, 0)

    def _failed(self, error):
        self.problems.append(error.stack)

    def _logged(self, message):
        if message.type == "error" and not any(f"status of {n}" in message.text for n in self._expected_statuses):
            self.problems.append(f"{message.text} ({message.location['url']})")

    def _requested(self, request):
        if not request.url.startswith(f"{self.url}/"):
            self.problems.append(f"off-origin request to {request.url}")
        elif request.url.startswith(f"{self.url}/api/"):
            self.asked.append(request.url.removeprefix(self.url))

    def expect_status(self, status):
        """The browser logs each refused request as an error. This test means to cause one."""
        self._expected_statuses.add(status)

    def signed_in_as(self, person):
        """Takes over the cookies of a `Person` of a hosted service."""
        cookies = [{"name": name, "value": value, "url": self.url} for name, value in person.http.cookies.items()]
        self.page.context.add_cookies(cookies)
        return self

    def open(self, fragment=""):
        """Goes to a hash, and returns the page once all of it has loaded."""
        self.page.goto(f"{self.url}/dashboard/{fragment}", wait_until="commit")
        # A tab that Django draws is reached by a second navigation, and one that is disabled gives way to another.
        path = next((tab.url for tab in TABS if tab.url and fragment == f"#{tab.id}"), "")
        self.page.wait_for_url(lambda url: path in url or fragment[1:] not in url)
        return self.settle()

    def settle(self):
        expect(self.page.locator("#view > :not(noscript)").first).to_be_attached()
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

    def amend(self, path, **fields):
        """Changes some fields of the server's own answer."""
        self.page.route(
            lambda url: url.partition("?")[0] == f"{self.url}/api/{path}",
            lambda route: route.fulfill(json=route.fetch().json() | fields),
        )

    def column(self, table, header):
        """The texts of one column of the table with this label."""
        found = self.page.get_by_role("group", name=table, exact=True)
        place = found.locator("th").all_inner_texts().index(header) + 1
        return found.locator(f"tbody td:nth-child({place})").all_inner_texts()

    def check_tab(self, tab):
        """What must hold of any tab: it loads, explains itself, is accessible, and fits a phone."""
        page = self.open(f"#{tab.id}")
        expect(page.get_by_role("heading", level=1)).to_have_text(tab.title)
        expect(page.locator("#summary")).to_have_text(tab.summary)
        for closed in page.locator("#view .disclosure:not([open]) > summary").element_handles():
            closed.click()
        self.check_screen()

    def check_screen(self):
        page = self.settle()
        assert page.locator(".state.failed").all_inner_texts() == []
        text = page.locator("body").inner_text()
        assert re.findall(r".*(?:\bundefined\b|\bNaN\b|Infinity|\[object ).*", text) == []
        assert self.accessibility_faults() == []
        wide = page.viewport_size
        page.set_viewport_size(PHONE)
        self.settle()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert page.locator(".table:is(.cards, .narrow)").evaluate_all(SCROLLING_SIDEWAYS) == []
        page.set_viewport_size(wide)

    def accessibility_faults(self):
        """The serious and critical findings of axe."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        return [
            (violation["id"], [node["html"][:160] for node in violation["nodes"][:3]])
            for violation in self.page.evaluate(RUN_AXE)["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
