"""The manual agrees with the code, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from scripts import options_page

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "dashboard/README.md"])


def prose(page):
    return "".join(page.read_text(encoding="utf-8").split("```")[::2])


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_options_page_is_up_to_date():
    written = options_page.PAGE.read_text(encoding="utf-8")
    assert written == options_page.page(), "docs/options.md is stale. Run: uv run python -m scripts.options_page"


def test_the_reasons_page_is_up_to_date():
    written = options_page.REASONS_PAGE.read_text(encoding="utf-8")
    assert written == options_page.reasons_page(), "docs/reasons.md is stale. Run: python -m scripts.options_page"


def test_every_option_on_the_options_page_has_a_meaning():
    assert re.findall(r"^\| .*` \|  \|$", options_page.page().partition("## Flags")[2], re.MULTILINE) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []
