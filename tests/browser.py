"""A real browser that reaches nothing but loopback."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP, PHONE = {"width": 1366, "height": 900}, {"width": 390, "height": 844}
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("`make test` installs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser
        browser.close()


def tab(browser, url, viewport=DESKTOP, **options):
    """It notes its scripts' `errors`, and every response as `traffic`. It asks for no autoplay."""
    page = browser.new_context(viewport=viewport, reduced_motion="reduce", **options).new_page()
    page.set_default_timeout(60_000)
    page.errors, page.traffic = [], []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.on("response", lambda response: page.traffic.append(response))
    page.goto(url)
    return page


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def shows_greys(page, greys):
    """Waits until the first video is still, with these greys at the middle of its cameras."""
    script = """greys => {
      const video = document.querySelector("video");
      if (video.seeking || video.readyState < video.HAVE_CURRENT_DATA) return false;
      const pen = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
      pen.drawImage(video, 0, 0);
      const x = (index) => (index + 0.5) * video.videoWidth / greys.length;
      const grey = (index) => pen.getImageData(x(index), video.videoHeight / 2, 1, 1).data[1];
      return greys.every((wanted, index) => Math.abs(grey(index) - wanted) <= 3);
    }"""
    page.wait_for_function(script, arg=greys, polling=50)
