import shutil

import pytest

from tests.browser.test_every_tab import LOCAL_TABS
from tests.support.browser import DESKTOP, PHONE, SCROLLING_SIDEWAYS
from tests.support.firefox import running_firefox

LOADED = "document.querySelector('#view > :not(noscript)') && !document.querySelector('[aria-busy]')"


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("firefox-esr is not installed")
    with running_firefox(program, tmp_path) as firefox:
        yield firefox


def test_a_diff_back_and_every_tab_work_in_firefox(firefox, busy):
    firefox.resize(DESKTOP)
    firefox.open(f"{busy.url}/dashboard/#requests?session=marked:up")
    firefox.wait_for(LOADED)
    firefox.click("tbody a")
    firefox.wait_for("document.querySelector('dialog[open] del')?.innerText")
    firefox.value("history.back()")
    firefox.wait_for("!document.querySelector('dialog[open]')")

    firefox.resize(PHONE)
    for tab in sorted(LOCAL_TABS, key=lambda tab: tab.url):
        firefox.open(busy.url + (tab.url or f"/dashboard/#{tab.id}"))
        firefox.wait_for(f"{LOADED} && document.querySelector('h1').innerText === {tab.title!r}")
        assert firefox.value("[...document.querySelectorAll('.state.failed')].map(state => state.innerText)") == []
        assert firefox.value("document.documentElement.scrollWidth") <= PHONE["width"]
        assert firefox.value(f"({SCROLLING_SIDEWAYS})([...document.querySelectorAll('.cards, .narrow')])") == []
    assert firefox.errors == []
