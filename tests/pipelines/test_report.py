"""The page of a run, in a real browser."""

import csv
import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import rollyard

HOSTILE = [
    "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> {object}",
    "=1+1 {object}",
]
LADDER = ["teacher", "teacher+bias=0.03", "teacher+bias=0.08"]


@pytest.fixture(scope="module")
def written(local_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    tasks = [
        {"name": name, "wordings": [text]}
        for name, text in zip(('"><b>', "=cmd"), HOSTILE, strict=True)
    ]
    suite = {"conditions": [{"task": each} for each in tasks], "variants": ["base", "other_target"]}
    (folder / "s.yaml").write_text(json.dumps(suite))
    for name, trials in (("a", 8), ("b", 4)):
        settings = {"suite": str(folder / "s.yaml"), "trials": trials, "image_size": 32}
        rollyard.evaluate(rollyard.EvaluateConfig(policy=LADDER, out=folder / name, **settings))
    return rollyard.report(rollyard.ReportConfig(paths=[folder / "a", folder / "b"], examples=2))


@pytest.fixture(scope="module")
def page(written):
    if not shutil.which("chromium"):
        pytest.skip("`make test` installs Chromium")
    with sync_playwright() as playwright:
        no_network = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=no_network
        )
        page = browser.new_context(offline=True).new_page()
        page.errors, page.fetched = [], []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("request", lambda request: page.fetched.append(request.url))
        page.goto(written.report.as_uri())
        yield page
        browser.close()


def test_the_page_is_whole_without_a_network(page, written):
    assert (page.errors, page.fetched) == ([], [written.report.as_uri()])
    for heading in (
        "Leaderboard",
        "By condition",
        "Failures by reason",
        "Latency and cost",
        "Estimate against reference",
    ):
        expect(page.get_by_role("heading", name=heading).first).to_be_visible()
    widths = page.locator(".flow img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert widths and all(widths)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_list_filters_and_a_row_opens_its_video(page, written):
    listing = page.locator(".listing").first
    rows = listing.locator("tr:visible")
    expect(rows).to_have_count(24)
    listing.locator("[name=policy]").select_option("teacher+bias=0.08 (privileged)")
    listing.locator("[name=task]").select_option('"><b>')
    expect(rows).to_have_count(4)
    listing.locator("[name=outcome]").select_option("success")
    expect(listing.locator("output")).to_have_text("0")

    for name in ("policy", "task", "outcome"):
        listing.locator(f"[name={name}]").select_option("")
    listing.locator("input").fill("=1+1")
    assert 0 < rows.count() <= 12
    rows.first.locator("summary").click()
    expect(rows.first.locator("img")).to_be_visible()
    expect(rows.first.locator("img")).not_to_have_js_property("naturalWidth", 0)


def test_instructions_stay_text_in_the_page_and_the_csv(page, written):
    assert page.evaluate("window.ran") is None
    assert page.locator("summary").first.text_content().startswith("<script>window.ran")

    scores, rollouts, figures = written.exports
    tables = [
        list(csv.reader(each.read_text("utf-8-sig").splitlines())) for each in (scores, rollouts)
    ]
    cells = [cell for table in tables for row in table for cell in row]
    assert len(tables[1]) == 1 + 24 + 12 and not any(cell.startswith("=") for cell in cells)
    assert "'=cmd" in cells and any(cell.startswith("'=1+1 the") for cell in cells)
    assert json.loads(figures.read_text())["runs"][0]["results"][1]["task"] == "=cmd"
