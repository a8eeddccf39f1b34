"""Meta-World: a Sawyer arm, 50 tasks with 50 fixed goals each, and a scripted expert for each."""

from rollyard.platform.core.case import COLLECT_SEEDS
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.worlds.gym.presets.preset import USUAL_SIZE, Preset

_PACKAGES = ("metaworld==3.1.2", "gymnasium==1.4.0")  # the first pins MuJoCo 3.3.0
_GOALS = 50

# The other 35 numbers of an observation hold the positions of the objects and the goal.
_STATE = [
    {"name": "hand", "size": 3, "kind": "tcp_pose", "frame": "world", "unit": "m"},
    {"name": "opening", "start": 3, "size": 1, "kind": "gripper", "low": [0], "high": [1]},
]
_ACTION = [
    {
        "name": "move",
        "size": 3,
        "kind": "tcp_delta",
        "frame": "world",
        "unit": "cm",
        "meaning": "delta",
    },
    {"name": "grip", "kind": "gripper", "meaning": "absolute"},
]

_MT10 = {
    "reach-v3": "Move the gripper to the red marker.",
    "push-v3": "Push the puck to the green marker.",
    "pick-place-v3": "Pick up the puck and carry it to the blue marker.",
    "door-open-v3": "Open the door.",
    "drawer-open-v3": "Pull the drawer open.",
    "drawer-close-v3": "Push the drawer closed.",
    "button-press-topdown-v3": "Press the button from above.",
    "peg-insert-side-v3": "Pick up the peg and insert it sideways into the hole.",
    "window-open-v3": "Slide the window open.",
    "window-close-v3": "Slide the window closed.",
}
_MT50 = _MT10 | {
    "assembly-v3": "Pick up the nut and put it over the peg.",
    "basketball-v3": "Pick up the ball and dunk it in the basket.",
    "bin-picking-v3": "Move the block from one bin to the other.",
    "box-close-v3": "Pick up the lid and put it on the box.",
    "button-press-topdown-wall-v3": "Go past the wall and press the button from above.",
    "button-press-v3": "Press the button from the front.",
    "button-press-wall-v3": "Go past the wall and press the button from the front.",
    "coffee-button-v3": "Press the button of the coffee machine.",
    "coffee-pull-v3": "Pull the mug away from the coffee machine to the marker.",
    "coffee-push-v3": "Push the mug under the coffee machine.",
    "dial-turn-v3": "Turn the dial.",
    "disassemble-v3": "Lift the nut off the peg.",
    "door-close-v3": "Close the door.",
    "door-lock-v3": "Turn the lock to lock the door.",
    "door-unlock-v3": "Turn the lock to unlock the door.",
    "hand-insert-v3": "Put the block down into the hole in the table.",
    "faucet-open-v3": "Turn the faucet anticlockwise to open it.",
    "faucet-close-v3": "Turn the faucet clockwise to close it.",
    "hammer-v3": "Pick up the hammer and drive in the nail.",
    "handle-press-side-v3": "Press down the handle that points sideways.",
    "handle-press-v3": "Press down the handle.",
    "handle-pull-side-v3": "Pull up the handle that points sideways.",
    "handle-pull-v3": "Pull up the handle.",
    "lever-pull-v3": "Raise the lever until it is upright.",
    "pick-place-wall-v3": "Pick up the puck and carry it over the wall to the marker.",
    "pick-out-of-hole-v3": "Pick the puck out of the hole and carry it to the marker.",
    "plate-slide-v3": "Slide the plate forward into the goal.",
    "plate-slide-side-v3": "Slide the plate sideways into the goal.",
    "plate-slide-back-v3": "Slide the plate back out of the goal.",
    "plate-slide-back-side-v3": "Slide the plate sideways out of the goal.",
    "peg-unplug-side-v3": "Pull the plug sideways out of its socket.",
    "soccer-v3": "Push the ball into the goal.",
    "stick-push-v3": "Pick up the stick and push the flask to the marker with it.",
    "stick-pull-v3": "Pick up the stick and pull the flask to the marker with it.",
    "push-wall-v3": "Push the puck around the wall to the marker.",
    "push-back-v3": "Pull the block back to the marker.",
    "reach-wall-v3": "Move the gripper over the wall to the marker.",
    "shelf-place-v3": "Pick up the block and put it on the shelf.",
    "sweep-into-v3": "Sweep the block into the hole.",
    "sweep-v3": "Sweep the block to the marker at the side of the table.",
}


def preset(task: str, image_size: int | None) -> Preset:
    image_size = image_size or USUAL_SIZE
    suites = {"MT10": _MT10, "MT50": _MT50}
    name = task if task in suites or task.endswith("-v3") else f"{task}-v3"
    if name not in suites | _MT50:
        raise RollyardError(unknown_name("Meta-World task", task, suites | _MT50))

    tasks = suites.get(name) or {name: _MT50[name]}
    config = {
        "arguments": {
            "benchmark": name,
            "fresh_from": COLLECT_SEEDS,
            "image_size": image_size,
        },
        "tasks": {
            each: {"instruction": words, "arguments": {"task": each, "views": _views(each)}}
            for each, words in tasks.items()
        },
        "state": _STATE,
        "action": _ACTION,
        "step_limit": 500,
        "stop_at_success": True,
        "teacher": "expert_action",
        "share_process": True,
    }
    return Preset(
        "metaworld_sawyer", "metaworld_env:MetaWorld", _PACKAGES, config, image_size, _GOALS
    )


def _views(task: str) -> dict[str, tuple]:
    """Each is a `Viewpoint` of `guests/programs/mujoco_cameras.py`.

    Meta-World's own cameras are upside down or far away. Two fixed views from different sides give
    a floating goal's depth, and the third looks between the fingers. Tasks beyond MT10 use more
    of the table, and get wider lenses.
    """
    corner, front = (38, 42) if task in _MT10 else (52, 64)
    return {
        "corner": ((-0.06, 0.7, 0.12), 1.0, 150, -28, corner),
        "front": ((-0.04, 0.7, 0.1), 0.95, 270, -62, front),
        "hand": ((0, 0, -0.07), 0.17, 180, -52, 85, "hand"),
    }
