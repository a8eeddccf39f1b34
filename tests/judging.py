"""`rollyard robot judge`, with its page in a real browser."""

import re
import shutil
from contextlib import contextmanager

from commands import Command
from playwright.sync_api import sync_playwright


def give(page, verdict):
    """Watch the video's end, and press a verdict's button."""
    page.locator("#hold").click()
    page.get_by_role("button", name=verdict).click()


def make_final(page):
    page.locator("#finish").click()
    page.locator("#confirm").click()


@contextmanager
def judging(run, *flags):
    """Gives the command and its page. The page's `traffic` is every body that it was sent."""
    command = Command("robot", "judge", run, *flags)
    try:
        line = command.process.stderr.readline()
        url = re.search(r"http://127\.0\.0\.1:\S+", line)
        assert url, line + command.process.stderr.read()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"),
                args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            )
            page = browser.new_context(viewport={"width": 1000, "height": 760}).new_page()
            page.set_default_timeout(120_000)
            page.errors, page.traffic = [], []
            page.on("pageerror", lambda error: page.errors.append(error))
            page.on("response", lambda response: page.traffic.append(response))
            page.goto(url[0])
            yield command, page
            browser.close()
    except BaseException:
        command.process.kill()
        raise
