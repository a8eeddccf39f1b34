"""Our use of both SDKs, held against the installed wheels. Nothing here connects to anything."""

import ast
import inspect
import os
import re
import subprocess
import sys
from functools import reduce, wraps
from pathlib import Path

import flexivrdk
import pyrealsense2 as rs
import pytest

from rollyard.platform.worlds import real
from rollyard.platform.worlds.real.control.moves import Leg
from rollyard.platform.worlds.real.devices import flexiv
from rollyard.platform.worlds.real.twin import rdk
from rollyard.platform.worlds.real.twin.cabinet import Cabinet

SOURCES = sorted(Path(real.__file__).parent.rglob("*.py"))
OLDEST_RDK = Path(__file__).parents[4] / ".tools/flexivrdk-oldest"
CLASSES = ("Robot", "Gripper", "Tool")
METHODS = [
    (owner, name)
    for owner in CLASSES
    for name in vars(getattr(rdk, owner))
    if name == "__init__" or not name.startswith("_")
]


def overloads(owner, name):
    """From the compiled module: each overload's parameters, as (name, type, default)."""
    found = []
    text = getattr(getattr(flexivrdk, owner), name).__doc__
    for line in re.findall(rf"^(?:\d\. )?({name}\(self.*)$", text, re.MULTILINE):
        arguments = ast.parse(f"def {line.replace('::', '.')}: ...").body[0].args
        names, defaults = arguments.args[1:], [*map(ast.literal_eval, arguments.defaults)]
        defaults = [inspect.Parameter.empty] * (len(names) - len(defaults)) + defaults
        pairs = zip(names, defaults, strict=True)
        found.append([(each.arg, ast.unparse(each.annotation), value) for each, value in pairs])
    assert found, f"{owner}.{name} has no signature"
    return found


def accepts(owner, name, arguments, keywords):
    def fits(value, kind):
        if size := re.search(r"FixedSize\((\d+)\)", kind):
            return isinstance(value, list) and len(value) == int(size[1])
        types = {"Mapping|dict": dict, "Sequence|list": list, "Mode": flexivrdk.Mode}
        types |= {"Robot": rdk.Robot, "[Ff]loat": int | float, "[Ii]nt": int}
        types |= {"bool": bool, "str": str}
        return isinstance(value, next(x for words, x in types.items() if re.search(words, kind)))

    def takes(overload):
        names = [each for each, _, _ in overload]
        if len(arguments) > len(names) or not {*keywords} <= {*names[len(arguments) :]}:
            return False
        given = dict(zip(names, arguments, strict=False)) | keywords
        return all(
            fits(given[each], kind) if each in given else default is not inspect.Parameter.empty
            for each, kind, default in overload
        )

    return any(map(takes, overloads(owner, name)))


def driver_uses():
    """Each method that the driver's source names on one of RDK's objects."""
    holders = {"self._robot": "Robot", "robot": "Robot"}
    holders |= {"self._gripper": "Gripper", "self._tool": "Tool"}
    nodes = ast.walk(ast.parse(inspect.getsource(flexiv)))
    return {
        (holders[ast.unparse(node.value)], node.attr)
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in holders
    }


@pytest.mark.parametrize(("owner", "name"), METHODS)
def test_the_twins_method_has_the_wheels_parameters_and_defaults(owner, name):
    ours = [
        (each.name, list(each.default) if isinstance(each.default, tuple) else each.default)
        for each in inspect.signature(getattr(getattr(rdk, owner), name)).parameters.values()
        if each.name not in ("self", "cabinet")
    ]
    unnamed = [(f"arg{index}", default) for index, (_, default) in enumerate(ours)]
    theirs = [[(each, value) for each, _, value in one] for one in overloads(owner, name)]
    assert ours in theirs or unnamed in theirs


def test_every_call_in_the_driver_is_one_that_the_wheel_takes(bench, monkeypatch):
    """The twin answers with the wheel's own structs and enums, so a wrong field raises too."""
    made = set()

    def watched(owner, name, method):
        @wraps(method)
        def call(self, *arguments, **keywords):
            caller = inspect.currentframe().f_back.f_code
            if caller.co_filename == flexiv.__file__:
                given = [each for each in arguments if not isinstance(each, Cabinet)]
                assert accepts(owner, name, given, keywords), (owner, name, given, keywords)
                made.add((owner, name))
            return method(self, *arguments, **keywords)

        return call

    for owner, name in METHODS:
        kind = getattr(rdk, owner)
        monkeypatch.setattr(kind, name, watched(owner, name, getattr(kind, name)))

    rig = bench(arm={"model": "Rizon4s"}, gripper={"init_time": 0.1}).armed()
    rig.client.perform("close", lambda at: [Leg(at.tcp, 0.05)])
    with rig.twin.cabinet.now() as physics:
        physics.opening = 0
    rig.client.begin("fault")
    rig.twin.cabinet.strike("arm_fault")
    rig.clock.sleep(0.1)
    rig.station.clear(rig.ticket)
    assert made == driver_uses() | {(owner, "__init__") for owner in CLASSES}


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("SendCartesianMotionForce", {"pose": [0.0] * 6}),
        ("SendCartesianMotionForce", {"pose": [0.0] * 7, "max_vel": 0.1}),
        ("SwitchMode", {}),
        ("SwitchMode", {"mode": "IDLE"}),
    ],
)
def test_a_wrong_call_would_be_caught(name, keywords):
    assert not accepts("Robot", name, [], keywords)


@pytest.mark.skipif(not OLDEST_RDK.exists(), reason="`make test` installs the oldest RDK")
def test_the_oldest_wheel_takes_the_same_calls():
    """In a process of its own, where that wheel comes first. It documents no units."""
    path = os.pathsep.join([str(OLDEST_RDK), *sys.path])
    script = (
        "import sys, flexivrdk, pytest; assert flexivrdk.__version__ == '1.9.0';"
        f"sys.exit(pytest.main([{__file__!r}, '-q', '-k', 'not oldest and not documents']))"
    )
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, check=True
    )


def test_every_name_taken_from_either_module_exists():
    modules = {"rs": rs, "flexivrdk": flexivrdk, "rdk": flexivrdk, "self._rdk": flexivrdk}
    modules |= {name: getattr(flexivrdk, name) for name in ("Mode", "OperationalStatus")}
    used = {
        (root, dotted.removeprefix(f"{root}."))
        for file in SOURCES
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and "(" not in (dotted := ast.unparse(node))
        for root in modules
        if dotted.startswith(f"{root}.")
    }
    assert {("rs", "option.auto_exposure_priority"), ("self._rdk", "Mode")} <= used
    for root, path in used:
        reduce(getattr, path.split("."), modules[root])


@pytest.mark.parametrize(
    ("member", "words"),
    [
        ("Robot.SendCartesianMotionForce", "world frame.*[x, y, z, q_w, q_x, q_y, q_z]. Unit: m "),
        ("RobotStates.tcp_pose", "world frame.*[x, y, z, q_w, q_x, q_y, q_z]. Unit: [m]"),
        ("RobotStates.flange_pose", "world frame.*[x, y, z, q_w, q_x, q_y, q_z]. Unit: [m]"),
        ("RobotStates.tcp_vel", "[v_x, v_y, v_z, w_x, w_y, w_z]. Unit: [m/s]"),
        ("RobotStates.ext_wrench_in_world", "[f_x, f_y, f_z, m_x, m_y, m_z]. Unit: [N]"),
        ("ToolParams.tcp_location", "flange frame.*[x, y, z, q_w, q_x, q_y, q_z]"),
        ("Gripper.Move", "opening width.*[m].*[m/s].*[N]"),
        ("GripperStates.width", "opening width [m]"),
        ("Robot.ClearFault", "false: failed to clear"),
        ("Robot.Stop", "IDLE.*blocks until the robot comes to a complete stop"),
    ],
)
def test_the_wheel_documents_the_units_and_orders_that_the_driver_assumes(member, words):
    text = " ".join(reduce(getattr, member.split("."), flexivrdk).__doc__.split())
    assert re.search(".*".join(map(re.escape, words.split(".*"))), text)
