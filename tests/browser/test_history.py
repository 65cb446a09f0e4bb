"""The page after retention has removed requests, for a viewer half an hour off the hour."""

import subprocess
import time

from playwright.sync_api import expect

from proxy.usage import Usage
from tests.support.product import BIN, Product
from tests.support.transcripts import ClaudeCodeLog, write_lines


def test_totals_stay_in_the_viewers_days_and_lists_say_from_when_they_are_complete(visit):
    product, log = Product("--dashboard", "--dashboard-retention", "7d"), ClaudeCodeLog()
    for days in (45, 40, 20, 1):
        log.at = time.time() - days * 86400
        log.user("Go on")
        log.assistant(f"reply-{days}", "Done", Usage(100, 20, output_tokens=5))
    transcript = write_lines(product.home / "session.jsonl", log.records)
    subprocess.run([BIN / "context-guru", "import", transcript], env=product.env, check=True, capture_output=True)
    with product:
        product.wait_for("/api/requests", lambda page: page["total"] == 1)
        dashboard = visit(product, timezone_id="Asia/Kolkata")
        history = dashboard.page.locator("#history")

        with dashboard.page.expect_response("**/api/series?*") as series:
            page = dashboard.open("#usage")

        assert [(bucket["ts"] + 19_800_000) % 86_400_000 for bucket in series.value.json()["buckets"]] == [0] * 4
        expect(page.get_by_role("row", name="claude")).to_contain_text("4")
        assert dashboard.column("Usage by model", "Tokens") == ["500"]
        expect(history).to_be_hidden()
        for fragment in ("#requests", "#usage?accounting=complete"):
            dashboard.open(fragment)
            expect(history).to_contain_text("Complete from")
        dashboard.page.goto("about:blank")
