"""The viewer's time to its first page, and its server's peak memory, for stores of two sizes.

The time runs from the command's start until Chromium shows the list and the first episode's plots.
The memory is read after that, a search of the whole store and a visit to its last episode.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, expect, sync_playwright
from store_scaling import tiny_store

import rollyard


def visit(browser: Browser, store: Path, count: int) -> dict[str, float]:
    page, began = browser.new_page(), time.perf_counter()
    command = [sys.executable, "-m", "rollyard", "view", store, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url, started = json.loads(server.stdout.readline())["url"], time.perf_counter()
            page.goto(url)
            page.locator(".plot").wait_for()
            shown = time.perf_counter()
            expect(page.locator("#progress")).to_have_text(f"{count:,} episodes", timeout=1e5)
            page.get_by_label("Words").fill(rollyard.EpisodeStore(store)[-1].info.id)
            expect(page.locator("#work figcaption").first).to_contain_text(
                str(count - 1), timeout=1e5
            )
            expect(page.locator("#count")).to_contain_text("found", timeout=1e5)
            peak = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        finally:
            server.terminate()
            page.close()
    return {"seconds": shown - began, "page_alone": shown - started, "peak_mb": int(peak) * 1024e-6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 10_000])
    counts, found = parser.parse_args().counts, {}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        loopback = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=loopback
        )
        for count in counts:
            store = tiny_store(Path(scratch, str(count)), count)
            visits = [visit(browser, store, count) for _ in range(3)]
            found[count] = {name: round(median(x[name] for x in visits), 2) for name in visits[0]}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
