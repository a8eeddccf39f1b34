"""The page of a run, in a real browser."""

import csv
import json
import re

import pytest
from browser import PHONE, chromium, fits_its_width, tab
from playwright.sync_api import expect

import rollyard

HOSTILE = [
    "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> {object}",
    "=1+1 {object}",
]
LADDER = ["teacher", "teacher+bias=0.03", "teacher+bias=0.08"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    tasks = [
        {"name": name, "wordings": [text]}
        for name, text in zip(('"><b>', "=cmd"), HOSTILE, strict=True)
    ]
    suite = {"conditions": [{"task": each} for each in tasks], "variants": ["base", "other_target"]}
    (folder / "s.yaml").write_text(json.dumps(suite))
    for name, trials, size in (("a", 8, 32), ("b", 4, 48)):
        settings = {
            "suite": str(folder / "s.yaml"),
            "trials": trials,
            "image_size": size,
            "workers": 0,
        }
        rollyard.evaluate(rollyard.EvaluateConfig(policy=LADDER, out=folder / name, **settings))
    return rollyard.report(rollyard.ReportConfig(paths=[folder / "a", folder / "b"], examples=2))


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, written):
    return tab(browser, written.report.as_uri(), offline=True)


def test_the_page_is_whole_without_a_network(page, written):
    fetched = [each.url for each in page.traffic if not each.url.startswith("data:")]
    assert (page.errors, fetched) == ([], [written.report.as_uri()])
    for heading in (
        "Leaderboard",
        "By condition",
        "Failures by reason",
        "Latency and cost",
        "Estimate against reference",
    ):
        expect(page.get_by_role("heading", name=heading).first).to_be_visible()
    widths = page.locator(".flow img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert widths and all(widths) and fits_its_width(page)


def test_it_opens_with_the_answer_and_holds_its_files(page, written):
    first = page.locator("section").first
    expect(first).to_contain_text(
        "teacher (privileged) has the highest rate. It succeeded in 8 of 8"
    )
    expect(first).to_contain_text("cannot tell it from teacher+bias=0.03")
    for file in written.exports:
        with page.expect_download() as download:
            first.get_by_role("link", name=file.name).click()
        assert download.value.path().read_bytes() == file.read_bytes()

    # Four scenes are too few for the exact test, however large the lead.
    row = page.locator("tr", has_text=re.compile(r"bias=0\.08.*\+100")).first
    expect(row).to_contain_text(re.compile("Not separated.*too few scenes"))
    for cell in page.locator("section:has(.listing) td:has(.bar)").all_inner_texts():
        assert re.search(r"\d+ of \d+", cell)


def test_runs_of_two_image_sizes_are_paired_case_by_case(page):
    section = page.locator("section", has_text="Agreement: b against a").last
    expect(section.get_by_role("heading", name="4 paired cases")).to_be_visible()
    expect(section.locator("tr", has_text="Same outcome")).to_contain_text("4 of 4")
    expect(section).to_contain_text("teacher+bias=0.03, teacher+bias=0.08 had no case in common")
    expect(section).to_contain_text("a drew them at 32 px and b at 48")
    (player := section.locator("rollout-player").first).scroll_into_view_if_needed()
    expect(player.locator("video").first).to_have_js_property("videoHeight", 64)
    expect(player.locator("video").last).to_have_js_property("videoHeight", 96)


def test_the_list_filters_and_a_row_says_why_and_opens_its_video(page):
    listing = page.locator(".listing").first
    rows = listing.locator("details:visible")
    expect(rows).to_have_count(24)
    listing.locator("[name=policy]").select_option("teacher+bias=0.08 (privileged)")
    listing.locator("[name=task]").select_option('"><b>')
    expect(rows).to_have_count(4)
    expect(rows.first.locator("summary")).to_contain_text(re.compile(r"At \d+\.\d s: The .* cm"))
    rows.first.locator("summary").click()
    rows.first.get_by_role("button", name="Go to the failure").click()
    time = re.search(r"At (\S+) s", rows.first.inner_text())[1]
    expect(rows.first.locator("output")).to_contain_text(f"{time} of")

    page.goto("data:text/html,elsewhere")
    page.go_back()
    expect(listing.locator("[name=task]")).to_have_value('"><b>')
    expect(rows).to_have_count(4)
    listing.locator("[name=outcome]").select_option("Success")
    expect(listing.locator(".shown")).to_have_text("0 of 24 shown")
    for name in ("policy", "task", "outcome"):
        listing.locator(f"[name={name}]").select_option("")
    listing.get_by_label("Words").fill("=1+1")
    assert 0 < rows.count() <= 12


def test_on_a_phone_the_list_has_the_whole_width(browser, written):
    page = tab(browser, written.report.as_uri(), PHONE)
    box = page.locator(".listing summary").first.bounding_box()
    assert fits_its_width(page) and box["width"] > 320 and box["height"] < 140


def test_instructions_stay_text_in_the_page_and_the_csv(page, written):
    assert page.evaluate("window.ran") is None
    assert page.locator("summary q").first.text_content().startswith("<script>window.ran")

    scores, rollouts, figures = written.exports
    tables = [
        list(csv.reader(each.read_text("utf-8-sig").splitlines())) for each in (scores, rollouts)
    ]
    cells = [cell for table in tables for row in table for cell in row]
    assert len(tables[1]) == 1 + 24 + 12 and not any(cell.startswith("=") for cell in cells)
    assert "'=cmd" in cells and any(cell.startswith("'=1+1 the") for cell in cells)
    assert json.loads(figures.read_text())["runs"][0]["results"][1]["task"] == "=cmd"
