"""Retakes docs/images/overview.png and diff.png from `context-guru demo`: `python -m scripts.pictures`.

The page looks best with the font Inter installed.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import Page, sync_playwright

from tests.support.browser import Dashboard, new_page
from tests.support.product import free_port, wait_until

IMAGES = Path(__file__).parents[1] / "docs" / "images"
WIDTH = 1200


def _requests(url: str) -> list[dict[str, Any]]:
    try:
        page = httpx.get(f"{url}/api/requests?component=collapse&reason=compacted&limit=500", trust_env=False)
    except httpx.TransportError:
        return []
    return list(page.json()["requests"])


def _with_a_whole_diff(url: str) -> int:
    """The first request whose only change is a log that was collapsed, and is short enough to be kept whole."""
    for row in reversed(wait_until(lambda: _requests(url))):
        changes = httpx.get(f"{url}/api/requests/{row['id']}", trust_env=False).json()["request"]["content"]
        if [(each["components"], each["truncated"]) for each in changes] == [(["collapse"], False)]:
            return int(row["id"])
    sys.exit("The demo has no such request any more.")


def _save(page: Page, name: str, *, down_to: str) -> None:
    bottom = page.locator(down_to).first.evaluate("element => element.getBoundingClientRect().bottom")
    page.screenshot(path=IMAGES / name, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 14})


def main() -> None:
    address = f"127.0.0.1:{free_port()}"
    command = [Path(sys.executable).with_name("context-guru"), "demo", "--listen", address]
    with tempfile.TemporaryDirectory() as home, subprocess.Popen(command, env={"HOME": home}) as demo:
        try:
            request = _with_a_whole_diff(url := f"http://{address}")
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = new_page(browser, viewport={"width": WIDTH, "height": 1400}, reduced_motion="reduce")
                dashboard = Dashboard(page, url)
                _save(dashboard.open("#overview"), "overview.png", down_to="#view .panel")
                _save(dashboard.open(f"#requests?req={request}"), "diff.png", down_to=".drawer .panel:has(.diff)")
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
