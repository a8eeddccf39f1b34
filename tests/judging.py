"""`rollyard robot judge`, with its page in a real browser."""

import re
from contextlib import contextmanager

from browser import DESKTOP, chromium, tab
from commands import Command


def give(page, verdict):
    """Watch the video's end, and press a verdict's button."""
    page.locator("#hold").click()
    page.get_by_role("button", name=verdict).click()


def make_final(page):
    page.locator("#finish").click()
    page.locator("#confirm").click()


@contextmanager
def judging(run, *flags, viewport=DESKTOP):
    """Gives the command and its page."""
    command = Command("robot", "judge", run, *flags)
    try:
        line = command.process.stderr.readline()
        url = re.search(r"http://127\.0\.0\.1:\S+", line)
        assert url, line + command.process.stderr.read()
        with chromium() as browser:
            yield command, tab(browser, url[0], viewport)
    except BaseException:
        command.process.kill()
        raise
