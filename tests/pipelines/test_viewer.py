"""`rollyard view`, in a real browser."""

import json
import re
import signal
from contextlib import closing

import httpx
import numpy as np
import pytest
from browser import DESKTOP, PHONE, chromium, fits_its_width, shows_greys, tab
from commands import Command
from playwright.sync_api import expect

import rollyard
from rollyard.platform.storage.part import Part

HOSTILE = "<img src=x onerror='window.ran = 1'> $x$"
WIDTHS = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The same cases at two sizes. The first policy succeeds, and the second mostly does not."""
    folder = tmp_path_factory.mktemp("runs")
    for name, size in (("small", 32), ("large", 48)):
        settings = {"policy": ["teacher", "teacher+bias=0.035"], "trials": 4, "workers": 0}
        rollyard.evaluate(rollyard.EvaluateConfig(out=folder / name, image_size=size, **settings))
    return folder / "small", folder / "large"


def recordings(root, count=3):
    """A frame's grey is 8 times its row. One camera has a frame in every second row."""
    frames = np.broadcast_to(
        8 * np.arange(30, dtype=np.uint8)[:, None, None, None], (30, 32, 32, 3)
    )
    with rollyard.EpisodeWriter(root, fps=10, source="bench") as writer:
        for number in range(count):
            rows = np.linspace(0, 1 + number, 30)[:, None] * [1, 2]
            writer.add(
                f"take {number}",
                {"state": rows, "action": rows + 1},
                {"fast": frames, "slow": frames[::2]},
                camera_times={"slow": np.arange(15) / 5, "fast": np.arange(30) / 10},
                instruction=f"{HOSTILE} {number}",
            )
    return root


def viewing(*paths):
    return closing(rollyard.view(rollyard.ViewConfig(paths=paths, labeller="me")))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def is_open(page, words):
    expect(page.locator("#work figcaption").first).to_contain_text(words)
    expect(page.locator(".plot").first).to_be_visible()


@WIDTHS
def test_cameras_play_in_step_and_can_be_paused_sought_and_stepped(browser, tmp_path, viewport):
    with viewing(recordings(tmp_path / "store")) as viewer:
        page = tab(browser, viewer.url, viewport)
        is_open(page, "take 0")
        clock = page.locator("#player output")
        press(page, *["ArrowRight"] * 5, "ArrowLeft")
        expect(clock).to_have_text("0.4 of 2.9 s")
        shows_greys(page, [32, 32])
        page.get_by_label("Time", exact=True).fill("22")
        shows_greys(page, [176, 176])
        page.get_by_role("button", name="Next frame").click(click_count=2)
        shows_greys(page, [192, 192])

        plot = page.locator(".plot").first
        plot.click(position={"x": (52 + plot.bounding_box()["width"] - 10) / 2 - 2, "y": 40})
        expect(clock).to_have_text(re.compile(r"^1\.[45] of"))
        page.get_by_role("button", name="Play", exact=True).click()
        expect(clock).to_have_text("2.9 of 2.9 s")
        expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()

        expect(page.locator("#instruction")).to_contain_text(HOSTILE)
        assert fits_its_width(page) and not page.errors and not page.evaluate("window.ran")


def test_a_burst_of_steps_interrupts_no_seek_and_ends_on_its_last_frame(browser, tmp_path):
    burst = """player => {
      const video = player.querySelector("video");
      return [5, 1, 1, -1].map((frames) => (player.step(frames), video.currentTime));
    }"""
    with viewing(recordings(tmp_path / "store")) as viewer:
        page = tab(browser, viewer.url)
        is_open(page, "take 0")
        shows_greys(page, [0, 0])
        assert len(set(page.locator("#player").evaluate(burst))) == 1
        shows_greys(page, [48, 48])


@WIDTHS
def test_filters_find_a_failure_and_survive_back(browser, failures, replays, viewport):
    stalls = [x.info for x in replays if x.info.failed and x.info.perturbation.family == "stall"]
    with viewing(failures.root) as viewer:
        page = tab(browser, viewer.url, viewport)
        rows = page.locator("#rows button")
        expect(page.locator("#progress")).to_have_text(f"{len(replays)} episodes")
        page.get_by_label("Outcome").select_option("failure")
        expect(rows).to_have_count(sum(each.info.failed for each in replays))
        page.get_by_label("Failure family").select_option("stall")
        expect(rows).to_have_count(len(stalls))
        is_open(page, stalls[0].failure.explanation)
        page.get_by_role("button", name="Go to the failure").click()
        expect(page.locator("#player output")).to_contain_text(f"{stalls[0].failure.time:.1f} of")

        page.get_by_label("Words").fill("no such words")
        expect(page.locator("#count")).to_have_text("0 found")
        expect(page.locator("#work")).to_be_hidden()
        page.get_by_label("Words").blur()
        page.go_back()
        expect(page.get_by_label("Words")).to_have_value("")
        expect(rows).to_have_count(len(stalls))
        page.go_back()
        expect(page.get_by_label("Failure family")).to_have_value("")
        page.reload()
        expect(page.get_by_label("Outcome")).to_have_value("failure")
        expect(rows).to_have_count(sum(each.info.failed for each in replays))
        assert fits_its_width(page) and not page.errors


@WIDTHS
def test_two_policies_or_two_runs_stand_side_by_side(browser, runs, viewport):
    infos = [*rollyard.EpisodeStore(runs[0]).infos()]
    apart = sum(a.success != b.success for a, b in zip(infos[::2], infos[1::2], strict=True))
    assert apart
    with viewing(*runs) as viewer:
        page = tab(browser, viewer.url, viewport)
        page.get_by_label("Policy").first.select_option("teacher")
        page.get_by_label("Side by side").select_option("0:teacher+bias=0.035")
        expect(page.locator("#count")).to_contain_text(f"4 shared cases. The {apart} with")
        tags = page.locator("#rows button .outcome")
        assert [len({*x}) == 2 for x in np.reshape(tags.all_inner_texts(), (4, 2))] == sorted(
            [True] * apart + [False] * (4 - apart), reverse=True
        )
        expect(page.locator(".plot")).to_have_count(2)
        page.get_by_label("Time", exact=True).fill("17")
        for video in page.locator("video").all():
            expect(video).to_have_js_property("currentTime", 1.75)
        expect(page.locator("#verdicts")).to_be_hidden()

        page.get_by_label("Side by side").select_option(label="The same policy in large")
        expect(page.locator("#count")).to_contain_text("4 shared cases. The 0 with")
        expect(page.locator("video").last).to_have_js_property("videoHeight", 96)
        assert fits_its_width(page) and not page.errors


def test_all_of_it_works_by_keyboard_alone(browser, runs):
    with viewing(runs[0]) as viewer:
        page = tab(browser, viewer.url)
        expect(page.locator("#progress")).to_have_text("8 episodes")
        press(page, "Tab", "Tab", "ArrowDown")
        expect(page.locator("#count")).to_have_text("4 found")
        press(page, *["Tab"] * 4, "ArrowDown", "ArrowDown", "Escape")
        expect(page.locator(".plot")).to_have_count(2)
        press(page, "f")
        expect(page.locator("#player output")).not_to_contain_text(re.compile(r"^0\.0 of"))
        press(page, " ")
        expect(page.locator("#player .play")).to_have_text("Pause")
        press(page, "j")
        expect(page.locator("#rows button").nth(1)).to_have_attribute("aria-current", "true")
        press(page, "/", *"zzz")
        expect(page.locator("#work")).to_be_hidden()
        assert not page.errors


@WIDTHS
def test_a_second_tab_never_overwrites_a_label_unseen(browser, tmp_path, viewport):
    with viewing(store := recordings(tmp_path / "store")) as viewer:
        one, other = (tab(browser, viewer.url, viewport) for _ in range(2))
        is_open(one, "take 0"), is_open(other, "take 0")
        one.get_by_role("button", name="Success").first.click()
        expect(one.locator("#saved")).to_have_text("Saved, as me.")

        other.locator("[value=failed]:is(button)").click()
        expect(other.locator("#message")).to_contain_text("was not saved")
        expect(other.locator("button[value=success]")).to_have_attribute("aria-pressed", "true")
        assert rollyard.EpisodeStore(store)[0].info.outcome == "success"

        other.locator("button[value=failed]").click()
        expect(other.locator("#rows button").first).to_contain_text("Failure")
        other.get_by_role("button", name="Take the label back").click()
        expect(other.locator("#rows button").first).to_contain_text("Not judged")
        assert rollyard.EpisodeStore(store)[0].info.annotation is None


def test_labels_from_the_keyboard_survive_a_killed_server(browser, tmp_path, request):
    def serving(port):
        command = Command("view", store, "--port", port)
        request.addfinalizer(command.process.kill)
        return command, json.loads(command.process.stdout.readline())["url"]

    store = recordings(tmp_path / "store")
    command, url = serving(0)
    page = tab(browser, url)
    is_open(page, "take 0")
    press(page, "1", "j")
    is_open(page, "take 1")
    press(page, *["ArrowRight"] * 12, "t", "n")
    page.keyboard.type("=It spills 1 cup")
    press(page, "Enter")
    expect(page.locator("#work figcaption").first).to_contain_text("At 1.2 s (move): =It spills")
    command.process.kill()
    command.finish()

    press(page, "1")
    expect(page.locator("#message")).to_contain_text("The server has gone")
    expect(page.locator("#saved")).to_have_text("Not saved.")
    command, fresh = serving(httpx.URL(url).port)
    press(page, "1")
    expect(page.locator("#message")).to_contain_text("This address is out of date")
    page.goto(fresh)
    expect(page.locator("#rows .outcome")).to_have_text(["Success", "Failure", "Not judged"])
    command.process.send_signal(signal.SIGINT)
    assert command.finish() == 0

    failure = rollyard.list_(rollyard.ListConfig(store=store)).episodes[1].failure
    assert (failure.time, failure.explanation) == (pytest.approx(1.2), "=It spills 1 cup")


def test_the_first_page_reads_one_part_and_the_next_goes_on_from_it(tmp_path, monkeypatch):
    store, read = recordings(tmp_path / "store", 200), set()
    table = Part.table
    monkeypatch.setattr(Part, "table", lambda x, *rest: read.add(x.commit.name) or table(x, *rest))
    with viewing(store) as viewer, httpx.Client(base_url=viewer.url, trust_env=False) as page:
        found = page.get("episodes").json()
        assert len(read) == 1
        rows = found["rows"]
        while found["next"]:
            rows += (found := page.get("episodes", params=found["next"]).json())["rows"]
        sides = [each["sides"][0] for each in rows]
        assert [(x["place"]["index"], x["name"]) for x in sides] == [
            (number, f"take {number}") for number in range(200)
        ]

        next(store.glob("parts/00000000*/episodes.parquet")).unlink()
        found = page.get("episodes").json()
        assert "is missing" in found["problems"][0]
        assert found["rows"][0]["sides"][0]["place"]["index"] == 64


def test_the_server_answers_only_under_its_secret_and_only_for_its_stores(tmp_path):
    with viewing(recordings(tmp_path / "store", 1)) as viewer:
        url = httpx.URL(viewer.url)
        assert url.host == "127.0.0.1"
        with httpx.Client(base_url=url, trust_env=False) as page:
            for path in ("/", "/guess/episodes", "/guess/viewer.js"):
                assert page.get(url.join(path)).status_code == 404
            for query in ("part=../manifest", "part=1-2", "store=1", "row=-1"):
                assert page.get(f"episode?{query}").json().keys() == {"error"}
            assert page.post("label", json={"outcome": "success"}).status_code == 400


def test_what_has_no_episodes_is_refused(sys1, tmp_path):
    for path, remedy in ((sys1, "rollyard report"), (tmp_path / "none", "does not exist")):
        with pytest.raises(rollyard.RollyardError, match=remedy):
            viewing(path)
