"""`rollyard check` passes the examples, and names the one flaw of each broken variant."""

import itertools
import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import MethodType

import numpy as np
import pytest
import torch
from own_robot import TWO_ARMS, Reach
from own_task import Point

import rollyard
from rollyard import ArmState, Channel, Decision, Plan, Status, Verdict
from rollyard.cli.main import main

ROOT = Path(__file__).parents[3]
_COUNT = itertools.count()


def check(subject, **settings):
    return rollyard.check(rollyard.CheckConfig(subject=subject, **{"cases": 3} | settings))


def breaches(subject, **settings):
    found = check(subject, **settings)
    named = {each.name: each.detail for each in found.checks if not each.ok}
    assert found.ok == (not named)
    return named


def variant(base, **members):
    return type("Broken", (base,), members)


def observing(change):
    return variant(Reach, observe=lambda *given: change(Reach.observe(*given)))


def seeding(seed):
    def reset(self, cases):
        changed = {slot: x.model_copy(update={"seed": seed(x)}) for slot, x in cases.items()}
        return Reach.reset(self, changed)

    return variant(Reach, reset=reset)


def judging(verdict):
    return variant(Reach, verdict=lambda self, gaps: verdict(gaps))


class OneGenerator(Reach):
    def reset(self, cases):
        self.random = np.random.default_rng([each.seed for each in cases.values()])
        return super().reset(cases)

    def observe(self, now, action):
        now.joints += self.random.normal(0, 1e-3, 4)
        return super().observe(now, action)


class SharedSlots(Reach):
    slots = {}

    def __init__(self):
        pass


class Deaf(Reach):
    teach = rollyard.World.teach

    def step(self, motions):
        still = ArmState.of_vector(np.zeros(4))
        return super().step({slot: [still] * len(each) for slot, each in motions.items()})


class LastOnly(Reach):
    def step(self, motions):
        return {slot: each[-1:] for slot, each in super().step(motions).items()}


INTERFACE = "reset, step and score fit the interface"
WORLDS = {
    "no embodiment": (variant(Reach, embodiment=None), "it is a whole world", "Set `embodiment`"),
    "no score": (variant(rollyard.World, reset=0, step=0), "it is a whole world", "`score` method"),
    "a list": (variant(Reach, reset=lambda *_: []), INTERFACE, "dict with the slots"),
    "other slots": (variant(Reach, reset=lambda *_: {7: 0}), INTERFACE, "[0], not [7]"),
    "a tuple": (observing(lambda x: (x, 0.0)), INTERFACE, "a rollyard.Observation"),
    "a still clock": (observing(lambda x: replace(x, time=0)), INTERFACE, "0.05 s after 1 steps"),
    "channels first": (
        observing(lambda x: replace(x, views={"top": x.views["top"].T})),
        INTERFACE,
        "shape [48, 80, 3], not uint8 of shape [3, 80, 48]",
    ),
    "a bare state": (observing(lambda x: replace(x, state=x.state.vector)), INTERFACE, "of_vector"),
    "a short state": (
        observing(lambda x: replace(x, state=ArmState.of_vector([0, 0]))),
        INTERFACE,
        "`state.vector` as numbers of shape [4]",
    ),
    "NaN": (
        observing(lambda x: replace(x, state=ArmState.of_vector([np.nan] * 4))),
        INTERFACE,
        "finite",
    ),
    "too few observations": (LastOnly, INTERFACE, "one observation after each command"),
    "a boolean": (judging(lambda gaps: Verdict(True)), INTERFACE, "'success'"),
    "one progress": (judging(lambda _: Verdict("failed", progress=1)), INTERFACE, "every frame"),
    "needs a step": (judging(lambda x: Verdict("failed", figures={"x": x[1]})), INTERFACE, "Index"),
    "blank": (
        observing(lambda x: replace(x, views={"top": 0 * x.views["top"] + (x.time > 9)})),
        "views fit the embodiment",
        "one colour",
    ),
    "one seed": (seeding(lambda case: 0), "seeds differ", "`case.seed`"),
    "no seed": (seeding(lambda case: next(_COUNT)), "a seed repeats", "`np.random.default_rng"),
    "one generator": (OneGenerator, "slots are independent", "other slots"),
    "shared slots": (SharedSlots, "slots are independent", "`__init__`"),
    "deaf": (Deaf, "actions have an effect", "Apply each command"),
    "always done": (judging(lambda _: Verdict("success")), "doing nothing fails", "3 of 3"),
    "too little time": (variant(Reach, time_limit=0.1), "the teacher succeeds", "{'failed': 3}"),
    "a short action": (
        variant(Reach, teach=lambda *_: Decision(Status.EXECUTE, Plan.of_actions([[0]]))),
        "the teacher succeeds",
        "rows of 4 numbers",
    ),
}


@pytest.mark.parametrize(("world", "rule", "words"), WORLDS.values(), ids=WORLDS)
def test_a_broken_world(world, rule, words):
    assert words in breaches(world)[rule]


def drawing(change):
    return variant(Point, draw=lambda self, draw: change(draw))


def progressing(change):
    return variant(Point, progress=lambda *given: change(Point.progress(*given)))


DRAWN, IDLE = "a case follows from its index", "doing nothing fails"
TASKS = {
    "no progress": (variant(rollyard.Task, draw=Point.draw), "it is a whole task", "`progress`"),
    "a scene": (drawing(lambda draw: draw.scene()), DRAWN, "`draw.case(...)`"),
    "no such object": (drawing(lambda x: x.case(x.scene(), "Go.", [9])), DRAWN, "referents from 0"),
    "other chance": (
        drawing(lambda draw: draw.case(draw.scene(), f"Go {next(_COUNT)}.", [0])),
        DRAWN,
        "`draw.random`",
    ),
    "one number": (progressing(lambda x: x[-1]), IDLE, "every frame"),
    "percent": (progressing(lambda x: 100 * x + 2), IDLE, "from 0 to 1"),
    "always done": (progressing(np.ones_like), IDLE, "3 of 3"),
    "no decision": (variant(Point, teach=lambda *_: None), "the teacher succeeds", "Decision"),
    "gives up": (
        variant(Point, teach=lambda *_: Decision(Status.ESCALATE)),
        "the teacher succeeds",
        "{'escalated': 3}",
    ),
}
SMALL = {"task": {"hold_time": 0.4}}


@pytest.mark.parametrize(("task", "rule", "words"), TASKS.values(), ids=TASKS)
def test_a_broken_task(task, rule, words):
    found = breaches(task, **SMALL)
    assert [*found] == [rule] and words in found[rule]


class Steady:
    def decide(self, requests):
        turns = [
            [0.01 * each.observation.views["top"][:, :, 0].std() / 60] * 4 for each in requests
        ]
        return [Decision(Status.EXECUTE, Plan.of_actions([each])) for each in turns]


class Counts:
    steps = 0

    def act(self, observation):
        self.steps += 1
        return np.full(4, 0.001 * self.steps)


class SharesMemory:
    """It forgets every rollout when any begins."""

    def decide(self, requests):
        if not all(each.history for each in requests):
            self.steps = Counter()
        self.steps.update(each.rollout for each in requests)
        turns = [[0.001 * self.steps[each.rollout]] * 4 for each in requests]
        return [Decision(Status.EXECUTE, Plan.of_actions([each])) for each in turns]


def act_batch(_, observations):
    return np.array([[each["top"][:, :, 0].std() / 6000] * 4 for each in observations])


IN_REACH = {"env": "own_robot:Reach"}
POLICIES = {
    "raises": (variant(object, act=lambda _, x: x["hand"]), "replies fit the robot", "KeyError"),
    "a short action": (variant(object, act=lambda *_: [0]), "replies fit the robot", "4 numbers"),
    "no list": (variant(object, decide=lambda *_: None), "replies fit the robot", "a list"),
    "no reset": (Counts, "rollouts begin afresh", "`reset()`"),
    "out of order": (
        variant(Steady, decide=lambda *given: Steady.decide(*given)[::-1]),
        "requests are independent",
        "in the order",
    ),
    "actions out of order": (
        variant(object, act_batch=lambda *given: act_batch(*given)[::-1]),
        "requests are independent",
        "in the order",
    ),
    "one memory for all": (SharesMemory, "requests are independent", "`request.rollout`"),
}


@pytest.mark.parametrize(("policy", "rule", "words"), POLICIES.values(), ids=POLICIES)
def test_a_broken_policy(policy, rule, words):
    found = breaches(policy, cases=5, **IN_REACH)
    assert [*found] == [rule] and words in found[rule]


def test_a_plan_that_sys0_refuses():
    far = Decision(Status.EXECUTE, Plan.top_down([[2, 0, 0.2]], 0, 0))
    policy = variant(object, decide=lambda _, requests: [far] * len(requests))
    assert "range" in breaches(policy)["plans are accepted"]


@pytest.mark.parametrize("halved", [False, True], ids=["float32", "bfloat16"])
def test_a_real_network_passes_though_a_batch_changes_its_rounding(halved, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.cloned_policy import Cloned

    def forward(self, *given):
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            return [each.float() for each in type(self).forward(self, *given)]

    threads = torch.get_num_threads()
    policy = Cloned(str(ROOT / "benchmarks/models/cloned/weights.safetensors"), "cpu")
    torch.set_num_threads(threads)
    policy._network.forward = MethodType(forward, policy._network)
    # With this seed, an instruction changes while a plan is on its way.
    found = check(policy, seed=2, cases=8)
    assert found.ok and not found.warnings and len(found.checks) == 4, found

    policy.__class__ = variant(Cloned, decide=lambda *given: Cloned.decide(*given)[::-1])
    assert [*breaches(policy)] == ["requests are independent"]


NEEDS_SETTINGS = """
class Holds:
    def __init__(self, side):
        self.side = side

    def act(self, observation):
        assert observation["front"].shape == (self.side, self.side, 3)
        return [[0.5, 0, 0.2, 0, 1, 0, 0, 0.05]]
"""


@pytest.mark.parametrize("python", [None, sys.executable], ids=["here", "its own Python"])
def test_a_policy_is_named_as_for_evaluate(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("needs_settings.py").write_text(NEEDS_SETTINGS)
    settings = {"arguments": {"side": 48}, "python": python}
    for name, more in (("small", {"image_size": 48}), ("usual", {})):
        Path(f"{name}.yaml").write_text(json.dumps(settings | more))

    assert "replies fit the robot" not in breaches(f"needs_settings:Holds#{tmp_path}/small.yaml")
    assert "AssertionError" in breaches("needs_settings:Holds#usual.yaml")["replies fit the robot"]
    with pytest.raises(rollyard.RollyardError, match=r"get them from #CONFIG\.yaml"):
        check("needs_settings:Holds")
    with pytest.raises(rollyard.RollyardError, match="No module named 'absent'"):
        check("absent:Holds#small.yaml")


def test_a_random_policy_is_only_warned_of():
    found = check(variant(object, act=lambda *_: np.full(4, 1e-3 * next(_COUNT))), **IN_REACH)
    assert found.ok and "will not repeat" in found.warnings[0]


def test_sound_implementations_pass():
    forgets = variant(Counts, reset=lambda self: setattr(self, "steps", 0))
    for subject, settings in (
        (TWO_ARMS, {}),
        (Reach(), {}),
        (Point, SMALL),
        (Steady, IN_REACH),
        (forgets, IN_REACH),
        (variant(object, act_batch=act_batch), IN_REACH),
    ):
        found = check(subject, **settings)
        assert found.ok and not found.warnings, found


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"action": ()}, "takes no action"),
        ({"action": (Channel(name="a", low=(1,), high=(0,)),)}, "Swap them"),
        ({"state": (Channel(name="a", size=6, kind="tcp_pose"),)}, "2 or 3 or 7"),
        ({"state": (Channel(name="top"),)}, "Rename top"),
    ],
)
def test_a_broken_embodiment(change, words):
    assert words in breaches(TWO_ARMS.model_copy(update=change))["the channels can be used"]


def test_a_broken_episode(episodes):
    good = episodes[0]
    front = good.views["front"]
    assert not breaches(good)
    for rule, change in (
        ("times rise", {"times": good.times[::-1]}),
        ("tracks fit the embodiment", {"measured": good.measured.taken(np.arange(3))}),
        (
            "tracks fit the embodiment",
            {"measured": replace(good.measured, tcp=2 * good.measured.tcp)},
        ),
        ("views fit the embodiment", {"views": {"front": front}}),
        ("labels fit the frames", {"progress": good.progress + 1}),
    ):
        assert [*breaches(replace(good, **change))] == [rule]


def test_the_command_and_its_exit_codes(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("hurried.py").write_text("import own_robot\nclass W(own_robot.Reach): time_limit = 0.1")
    Path("check.yaml").write_text("subject: hurried:W\ncases: 2")

    assert main(["check", "own_robot:TWO_ARMS"]) == 0
    capfd.readouterr()
    assert main(["check", "--config", "check.yaml", "--json"]) == 1
    found = json.loads(capfd.readouterr().out)
    assert [x["name"] for x in found["checks"] if not x["ok"]] == ["the teacher succeeds"]
    for subject in ("hurried:V", "own_robot:HEIGHT", "nowhere"):
        assert main(["check", subject]) == 2


@pytest.mark.parametrize(
    "policy",
    ["sys1:reference", "lerobot:runs/act", "llm:model.yaml", "ws://me:hunter22@127.0.0.1:1"],
)
def test_a_policy_that_is_no_class_is_sent_to_evaluate(policy, capfd):
    assert main(["check", policy]) == 2
    said = capfd.readouterr().err
    assert "rollyard evaluate --policy" in said and "hunter22" not in said
