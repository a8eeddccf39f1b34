"""The protocol through its commands, on a twin whose clock is the test's. No Ray is started."""

import io
import json
import re
import signal
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import yaml
from browser import PHONE, fits_its_width
from judging import give, judging, make_final
from playwright.sync_api import expect
from policies_of_users import Counting
from rigs import ManualClock, rig_file, trace

import rollyard
from rollyard.cli.main import main
from rollyard.pipelines.robot.trials_to_judge import order_of
from rollyard.platform.evaluation.rig_run import RigRun
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.reply import Trusted, ask_of
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.control.station import Station
from rollyard.platform.worlds.real.rig_file import load_rig
from rollyard.platform.worlds.real.twin.twin import Twin

HOSTILE = "<img src=x onerror='window.ran = 1'> {object}"


@pytest.fixture
def lab(tmp_path, monkeypatch, capfd):
    clock = ManualClock()
    for name in ("now", "epoch", "sleep", "every"):
        monkeypatch.setattr(Clock, name, getattr(clock, name))
    monkeypatch.setattr(
        "rollyard.platform.policies.reply.time", SimpleNamespace(perf_counter=clock.now)
    )
    station = nullcontext(Station(clock))
    for module in ("check", "freeze", "status", "evaluate"):
        monkeypatch.setattr(f"rollyard.pipelines.robot.{module}.station_of", lambda *_: station)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)

    def run(line, typed="", code=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed.replace(" ", "\n") + "\n" * bool(typed)))
        found = main([*line.split(), "--json"])
        out, lab.said = capfd.readouterr()
        assert found == code, lab.said + out
        return json.loads(out) if out else lab.said

    lab = SimpleNamespace(run=run, clock=clock, said="")
    return lab


@pytest.fixture
def in_process(monkeypatch):
    """Any user's class is `Counting`, which says `complete` in its fifth round."""
    names = nullcontext({"mine:Policy": ""})
    monkeypatch.setattr(
        "rollyard.pipelines.evaluation.policy_ledger.fingerprint_of", lambda *_: Fingerprint()
    )
    monkeypatch.setattr("rollyard.pipelines.robot.evaluate.policy_servers", lambda *_: names)
    monkeypatch.setattr(
        "rollyard.pipelines.robot.systems.ask_actor", lambda _: ask_of(Trusted(Counting()))
    )


@pytest.mark.slow
def test_from_check_to_report(lab, tmp_path):
    rig_file(tmp_path, twin={"faults": [{"kind": "camera_frozen", "attempt": 2}]})
    task = {"name": "t", "wordings": [HOSTILE], "naming": {"colour": 1}, "troubles": {}}
    (tmp_path / "s.yaml").write_text(json.dumps({"conditions": [{"task": task}], "scenes": 2}))
    settings = "--policy teacher teacher+bias=0.001 --suite s.yaml --image-size 32 --out run"
    evaluate = "evaluate --config run/evaluate.yaml --attended"

    assert "not been frozen" in lab.run(
        f"evaluate --env real:rig.yaml {settings} --attended", code=2
    )
    refused = lab.run(f"robot freeze rig.yaml {settings}", code=1)
    assert "not been commissioned" in refused["checks"][0]["detail"]
    assert lab.run("robot check rig.yaml")["env"] == "twin:twin"
    assert lab.run(f"robot freeze rig.yaml {settings}")["next"].endswith("run/evaluate.yaml")

    first = lab.run(evaluate, "arm go go arm quit")
    assert (first["results"], first["rig"]["to_run"]) == ([], 3)
    assert "Lay out" in lab.said and "teacher" not in lab.said
    assert "robot judge" in lab.run("report run", code=2)
    second = lab.run(evaluate, "arm go go go")["rig"]
    assert (second["to_run"], second["to_judge"]) == (0, 4)
    assert [(each["cause"], each["charged"]) for each in second["stops"]] == [
        ("camera_lost", False)
    ]

    with judging(tmp_path / "run", "--judge", "<b>J") as (command, page):
        expect(page.locator("#title")).to_have_text("Video 1 of 4, from the twin")
        expect(page.locator("#instruction")).to_contain_text("<img src=x")
        expect(page.locator("video").first).to_have_js_property("videoWidth", 128)
        expect(page.locator("#finish")).to_be_disabled()
        page.keyboard.press("e")
        expect(page.locator("[value=success]")).to_be_enabled()
        page.keyboard.press("2")
        expect(page.locator("#progress")).to_have_text("1 of 4 judged")
        assert page.request.get(page.url.rsplit("/", 2)[0] + "/guess/state").status == 404
        assert page.request.post(f"{page.url}finish").status == 400
        command.process.send_signal(signal.SIGINT)
        assert command.finish() == 1

    with judging(tmp_path / "run", "--judge", "<b>J") as (command, page):
        for done, name in enumerate(("Success", "Success", "Not held"), 1):
            expect(page.locator("#progress")).to_have_text(f"{done} of 4 judged")
            give(page, name)
        expect(page.locator("#progress")).to_have_text("4 of 4 judged")
        page.locator("#previous").click()
        expect(page.locator("#title")).to_contain_text("Video 3")
        page.get_by_role("button", name="Not high").click()
        expect(page.locator("[value=not_lifted]")).to_have_attribute("aria-pressed", "true")
        assert not any("teacher" in each.text() for each in page.traffic if "http" in each.url[:4])
        make_final(page)
        expect(page.locator("#message")).to_contain_text("final")
        assert command.result()["ok"] and not page.errors and not page.evaluate("window.ran")

    result, episodes = lab.run(evaluate), rollyard.EpisodeStore(tmp_path / "run")
    outcomes = [each.outcome for each in episodes.infos()]
    assert sorted(outcomes) == ["not_lifted", "slip", "success", "wrong_object"]
    assert (result["env"], result["infrastructure"]) == ("twin:twin", {"camera lost": 1})
    assert sum(each["successes"] for each in result["results"]) == 1
    assert result["rig"]["same_as_physics"] == 1  # the teacher lifted all four

    run = RigRun(tmp_path / "run")
    for trial, ruling in run.rulings.items():
        case, policy = run.protocol.trials[trial]
        assert outcomes[2 * case + policy] == ruling.outcome
        assert episodes[2 * case + policy].info.id == run.episodes[run.episode_of[trial]].info.id

    lab.run("report run")
    page = (tmp_path / "run/report.html").read_text()
    assert "On the twin: run" in page and "camera lost" in page and "by &lt;b&gt;J" in page
    assert '"run (twin)","twin:twin"' in (tmp_path / "run/report-scores.csv").read_text()
    assert lab.run("verify run")["ok"]
    (lost := next(tmp_path.glob("run/attempts/parts/*/*.parquet"))).unlink()
    assert lost.name in lab.run("verify run", code=1)["problems"][0]


@pytest.mark.slow
def test_no_verdict_is_given_unseen_or_made_final_unread(lab, in_process, tmp_path):
    rig_file(tmp_path)
    lab.run("robot check rig.yaml")
    (tmp_path / "mine.py").touch()
    lab.run("robot freeze rig.yaml --policy mine:Policy --trials 2 --image-size 64 --out run")
    lab.run("evaluate --config run/evaluate.yaml --attended", "arm go go")

    def saved():
        run = RigRun(tmp_path / "run")
        verdicts = [run.rulings[each].outcome for each in order_of(run) if each in run.rulings]
        return verdicts, run.store.manifest.finished

    with judging(tmp_path / "run") as (command, page):
        # With the clock and then playback stopped, a busy machine cannot let the next video end.
        page.clock.install()
        page.clock.pause_at(time.time() + 600)
        page.reload()
        expect(page.locator("video").first).to_have_js_property("ended", True)
        page.clock.run_for(5000)
        page.evaluate("() => { HTMLMediaElement.prototype.play = async () => {}; }")
        button = page.locator("[value=success]").bounding_box()
        page.mouse.click(button["x"] + 20, button["y"] + 10)
        expect(page.locator("#title")).to_contain_text("Video 2")
        for wait in (400, 700):  # a double click, and one after a glance at the video's start
            page.clock.run_for(wait)
            page.mouse.click(button["x"] + 20, button["y"] + 10)
            page.keyboard.press("1")
        expect(page.locator("#unseen")).to_be_visible()
        assert saved() == (["success"], False)
        page.clock.resume()
        page.reload()
        give(page, "Success")

        page.locator("#finish").dblclick()
        expect(page.locator("#tally")).to_have_text("Success: 2 (videos 1, 2)")
        page.keyboard.press("2")
        page.locator("#cancel").click()
        expect(page.locator("#review")).to_be_hidden()
        assert saved() == (["success", "success"], False)

        other = page.context.new_page()
        other.goto(page.url)
        other.get_by_role("button", name="Wrong object").click()
        expect(other.locator("[value=wrong_object]")).to_have_attribute("aria-pressed", "true")
        make_final(page)
        expect(page.locator("#message")).to_contain_text("nothing was made final")
        assert saved() == (["wrong_object", "success"], False)

        page.locator("#previous").click()
        expect(page.locator("#title")).to_contain_text("Video 1")
        give(page, "Not held")
        expect(page.locator("[value=slip]")).to_have_attribute("aria-pressed", "true")
        give(other, "Success")
        expect(other.locator("#message")).to_contain_text("was not saved")
        expect(other.locator("[value=slip]")).to_have_attribute("aria-pressed", "true")

        make_final(other)
        assert command.result()["ok"] and not page.errors
    assert saved() == (["slip", "success"], True)


@pytest.mark.slow
def test_a_partly_run_protocol_with_three_cameras_a_repeat_and_a_lost_video(
    lab, in_process, tmp_path
):
    rig = rig_file(tmp_path, twin={"faults": [{"kind": "camera_frozen", "attempt": 2}]})
    settings = yaml.safe_load(rig.read_text())
    settings["cameras"]["side"] = settings["cameras"]["front"] | {"serial": "third"}
    rig.write_text(yaml.safe_dump(settings))
    (tmp_path / "mine.py").touch()
    lab.run("robot check rig.yaml")
    lab.run(
        "robot freeze rig.yaml --policy mine:Policy --trials 4 --views 3 --image-size 32 --out run"
    )
    for typed in ("arm go go arm quit", "arm go go quit"):
        lab.run("evaluate --config run/evaluate.yaml --attended", typed)
    for path in ("run", "run/attempts"):
        assert "robot judge" in lab.run(f"view {path}", code=2)

    run = RigRun(tmp_path / "run")
    assert (len(run.attempts), len(run.to_judge), len(run.to_run)) == (4, 3, 1)
    attempt = next(
        i for i, x in enumerate(run.attempts) if x.counted and x.trial == order_of(run)[1]
    )
    lost = next(tmp_path.glob(f"run/attempts/parts/{attempt:08d}-*/view.side/c*"))
    lost.rename(tmp_path / "kept")

    with judging(tmp_path / "run", viewport=PHONE) as (command, page):
        expect(page.locator("video").first).to_have_js_property("videoWidth", 3 * 64)
        give(page, "Success")
        expect(page.locator("#message")).to_contain_text("Your verdict was saved. Video 2 cannot")
        expect(page.locator("#progress")).to_have_text("1 of 3 judged")
        page.locator("#next").click()
        expect(page.locator("#title")).to_contain_text("Video 3")
        give(page, "Wrong object")
        expect(page.locator("#message")).to_contain_text("Video 2 cannot be read")
        bodies = [each.text() for each in page.traffic if each.url.startswith("http")]
        assert not any("parts/" in each or "mine:" in each for each in bodies)

        (tmp_path / "kept").rename(lost)
        page.reload()
        give(page, "Success")
        expect(page.locator("#message")).to_contain_text("yet to be run: 1")
        assert page.locator("#title").bounding_box()["height"] < 70
        expect(page.locator("#finish")).to_be_disabled()
        assert fits_its_width(page) and not page.errors
        command.process.send_signal(signal.SIGINT)
        assert command.finish() == 1
    verdicts = RigRun(tmp_path / "run").rulings
    assert [verdicts[x].outcome for x in order_of(run)] == ["success", "success", "wrong_object"]


@pytest.mark.slow
def test_a_real_rigs_run_is_always_attended_and_refuses_any_change(
    lab, in_process, tmp_path, monkeypatch
):
    """Its file has no twin, and the test puts one where the SDKs would be."""
    twin = Twin(load_rig(file := rig_file(tmp_path)), lab.clock)
    lab.clock.every(0.1, twin.film)
    monkeypatch.setattr("rollyard.platform.worlds.real.control.open_rig.flexivrdk", twin.rdk)
    monkeypatch.setattr(
        "rollyard.platform.worlds.real.control.open_rig.connected_cameras", lambda: twin.devices
    )
    file.write_text(text := re.sub(r"\ntwin:\n.*", "", file.read_text()))
    (tmp_path / "mine.py").write_text("# version 1")

    assert "nobody is at this terminal" in lab.run("robot check rig.yaml", code=2)
    assert not trace(tmp_path, "Enable", "Gripper.Enable")
    assert lab.run("robot check rig.yaml", "arm" + " yes" * 5)["env"] == "real:twin"
    assert "object poses" in lab.run("robot freeze rig.yaml --policy teacher --out run", code=2)
    settings = "--policy mine:Policy --trials 2 --image-size 32 --out run"
    lab.run(f"robot freeze rig.yaml {settings}")

    evaluate = f"evaluate --env real:rig.yaml {settings}"
    assert "max_age was 0.5" in lab.run(f"{evaluate} --set sys0.max_age=0.4", code=2)
    assert "number_of_cases was 2" in lab.run(f"{evaluate} --trials 3", code=2)
    file.write_text(text.replace("speed: 0.2", "speed: 0.1"))
    assert "rig.gripper.speed was 0.2" in lab.run(evaluate, code=2)
    assert "changed since its check" in str(lab.run(f"robot freeze rig.yaml {settings}2", code=1))
    file.write_text(text)
    with monkeypatch.context() as patch:
        patch.setattr(twin.rdk, "__version__", "1.9.9")
        assert "arm.rdk has changed" in lab.run(evaluate, code=2)
    with monkeypatch.context() as patch:
        patch.setattr("rollyard.pipelines.robot.frozen.digest_file", lambda file: "edited")
        assert "digest of.rollyard/platform/core" in lab.run(evaluate, code=2)

    def edit_the_policy(case):
        if RigRun(tmp_path / "run").attempts:
            (tmp_path / "mine.py").write_text("# version 2")

    monkeypatch.setattr("rollyard.pipelines.robot.operator_loop.layout_of", edit_the_policy)
    assert "mine:Policy has changed" in lab.run(evaluate, "arm go go", code=2)
    (episode,) = RigRun(tmp_path / "run").episodes
    assert (episode.info.origin, episode.info.outcome, episode.truth) == ("real", "unjudged", None)


def test_a_frozen_run_is_held_to_the_weights_that_its_class_loads(lab, tmp_path):
    rig_file(tmp_path)
    (tmp_path / "w.txt").write_text("1")
    (tmp_path / "lazy.py").write_text(
        "class P:\n  def decide(self, requests): open('w.txt').close()"
    )
    lab.run("robot check rig.yaml")
    lab.run("robot freeze rig.yaml --policy lazy:P --trials 1 --image-size 32 --out run")
    (tmp_path / "w.txt").write_text("2")
    assert "w.txt has changed" in lab.run("evaluate --config run/evaluate.yaml", code=2)


@pytest.mark.slow
def test_a_fault_ends_an_unattended_run_until_a_person_clears_it(lab, in_process, tmp_path):
    faults = [{"kind": "arm_fault", "attempt": 1}, {"kind": "push", "attempt": 2}]
    rig_file(tmp_path, twin={"faults": [*faults, {"kind": "emergency_stop", "attempt": 3}]})
    evaluate = (
        "evaluate --env real:rig.yaml --policy mine:Policy --trials 2 --image-size 32 --out r"
    )
    for _ in range(2):
        assert "rollyard robot clear" in lab.run(evaluate, code=2)
    assert lab.run("robot status rig.yaml")["latched"]["cause"] == "arm_fault"
    assert lab.run("robot clear rig.yaml")["checks"][0]["detail"] == "cleared"

    result = lab.run(f"{evaluate} --attended", "arm go arm go yes")
    stops = [(each["trial"], each["cause"], each["charged"]) for each in result["rig"]["stops"]]
    assert stops == [(1, "arm_fault", False), (1, "force", True), (2, "emergency_stop", True)]
    assert result["results"][0]["outcomes"] == {"stopped": 2}


def test_ctrl_c_stops_the_arm_and_is_recorded(lab, in_process, tmp_path, monkeypatch):
    def interrupted(self, request):
        if len(request.history) == 2:
            raise KeyboardInterrupt
        return true(self, request)

    rig_file(tmp_path)
    true = Counting.one
    monkeypatch.setattr(Counting, "one", interrupted)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    lab.run("evaluate --env real:rig.yaml --policy mine:Policy --trials 1 --out r", code=130)
    (attempt,) = RigRun(tmp_path / "r").attempts
    assert (attempt.stop.cause, attempt.stop.detail, attempt.counted) == (
        "interrupted",
        "Ctrl-C",
        False,
    )
    assert trace(tmp_path, "SendCartesianMotionForce")[-1]["at"] <= attempt.stop.at


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--suite study", "stages empty_grasp"),
        ("--views 3", "has no side camera"),
        ("--set sys0.max_age=5", "Raise limits.plan_timeout"),
        ("--track capability", "never waits"),
        ("--engine robosuite", "is a Rizon"),
        ("--env real:nowhere.yaml", "No such file"),
    ],
)
def test_what_a_rig_cannot_run_is_refused_at_once(lab, tmp_path, flags, message):
    rig_file(tmp_path)
    assert message in lab.run(
        f"evaluate --env real:rig.yaml --policy teacher --out r {flags}", code=2
    )
    assert not (tmp_path / "r").exists()


def test_a_users_task_runs_on_a_twin(lab, tmp_path):
    rig_file(tmp_path)
    settings = "--task own_task:Point --policy teacher --trials 1 --image-size 32 --out run"
    (score,) = lab.run(f"evaluate --env real:rig.yaml {settings}")["results"]
    assert score["outcomes"] == {"success": 1} and score["task_kind"] == "own_task:Point"
