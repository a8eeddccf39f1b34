"""The 60-case pilot on the twin: check, freeze, run, judge in Chromium, report, and agree.

No person takes part. The page's buttons are pressed by a script that reads the twin's physics, so
this shows that verdicts reach the right trials, and nothing about judging. Run again, it resumes.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import expect, sync_playwright

from rollyard.pipelines.robot.trials_to_judge import order_of
from rollyard.platform.evaluation.rig_run import RigRun

_RIG = Path(__file__).parents[1] / "cluster/rigs/twin.yaml"
_BUTTONS = {"miss": "not_lifted", "keep_out": "success"}


def command(*words: object) -> list[str]:
    return [sys.executable, "-m", "rollyard", *map(str, words), "--json"]


def run(*words: object) -> dict[str, Any]:
    done = subprocess.run(command(*words), stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{words[:2]} exited with {done.returncode}. {done.stdout}")
    return json.loads(done.stdout)


def judge(out: Path, screenshot: Path) -> None:
    recorded = RigRun(out)
    words = command("robot", "judge", out, "--judge", "a script")
    server = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    (url,) = re.findall(r"http://\S+", server.stderr.readline())
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"),
                args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            )
            page = browser.new_page(viewport={"width": 1000, "height": 760})
            page.goto(url)
            for place, trial in enumerate(order_of(recorded), 1):
                if trial not in recorded.rulings:
                    expect(page.locator("#title")).to_contain_text(f"Video {place} of", timeout=6e4)
                    page.locator("#hold").click()
                    if place == 3:
                        page.screenshot(path=screenshot)
                    outcome = recorded.recorded[trial]
                    page.locator(f"[value={_BUTTONS.get(outcome, outcome)}]").click()
            page.locator("#finish").click()
            page.locator("#confirm").click()
            expect(page.locator("#message")).to_contain_text("final", timeout=6e5)
        assert server.wait() == 0
    finally:
        server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--policy", nargs="+", default=["sys1:reference", "teacher+bias=0.02"])
    options = parser.parse_args()

    began, twin, sim = time.monotonic(), options.out / "twin", options.out / "sim"
    settings = ("--suite", "pilot", "--image-size", 128, "--policy", *options.policy)
    if not (twin / "evaluate.yaml").exists():
        run("robot", "check", _RIG)
        run("robot", "freeze", _RIG, *settings, "--out", twin)
    if run("evaluate", "--config", twin / "evaluate.yaml")["rig"]["next"]:
        judge(twin, options.out / "judging.png")
    results = run("evaluate", "--config", twin / "evaluate.yaml")
    minutes = (time.monotonic() - began) / 60

    can_agree = len(options.policy) > 2
    simulated = run("evaluate", *settings, "--trials", 180 if can_agree else 60, "--out", sim)
    figures = {
        "minutes": round(minutes, 1),
        "twin": {s["policy"]: [s["successes"], s["trials"]] for s in results["results"]},
        "sim": {s["policy"]: [s["successes"], s["trials"]] for s in simulated["results"]},
        "judged": results["rig"]["judged"],
        "same_as_physics": results["rig"]["same_as_physics"],
        "stops": [each["cause"] for each in results["rig"]["stops"]],
        "report": run("report", twin, sim)["report"],
    }
    if can_agree:
        found = run("agree", twin, sim)
        figures["agree"] = {key: found[key] for key in ("pearson", "per_case", "corrected")}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
