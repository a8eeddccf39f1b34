"""LIBERO: a Panda, and four suites of ten tasks with 50 fixed first states each."""

from rollyard.platform.core.case import COLLECT_SEEDS
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.worlds.gym.presets.preset import Preset
from rollyard.platform.worlds.gym.presets.robosuite import hand_action, hand_state

# Scores fall by several points on later releases of MuJoCo. This is the one that openpi pins.
_PACKAGES = ("hf-libero==0.1.6", "mujoco==3.2.3", "numpy==2.5.5", "gymnasium==1.4.0")
_STATES = 50

# The instructions are the benchmark's own, in its order, since policies have learned these words.
_BOWLS = (
    *("between the plate and the ramekin", "next to the ramekin", "from table center"),
    *("on the cookie box", "in the top drawer of the wooden cabinet", "on the ramekin"),
    *("next to the cookie box", "on the stove", "next to the plate", "on the wooden cabinet"),
)
_FOODS = (
    *("alphabet soup", "cream cheese", "salad dressing", "bbq sauce", "ketchup", "tomato sauce"),
    *("butter", "milk", "chocolate pudding", "orange juice"),
)
_GOALS = (
    "open the middle drawer of the cabinet",
    "put the bowl on the stove",
    "put the wine bottle on top of the cabinet",
    "open the top drawer and put the bowl inside",
    "put the bowl on top of the cabinet",
    "push the plate to the front of the stove",
    "put the cream cheese in the bowl",
    "turn on the stove",
    "put the bowl on the plate",
    "put the wine bottle on the rack",
)
_LONG = (
    "put both the alphabet soup and the tomato sauce in the basket",
    "put both the cream cheese box and the butter in the basket",
    "turn on the stove and put the moka pot on it",
    "put the black bowl in the bottom drawer of the cabinet and close it",
    "put the white mug on the left plate and put the yellow and white mug on the right plate",
    "pick up the book and place it in the back compartment of the caddy",
    "put the white mug on the plate and put the chocolate pudding to the right of the plate",
    "put both the alphabet soup and the cream cheese box in the basket",
    "put both moka pots on the stove",
    "put the yellow and white mug in the microwave and close it",
)
# With the most steps of a rollout.
_SUITES = {
    "spatial": ([f"pick up the black bowl {x} and place it on the plate" for x in _BOWLS], 220),
    "object": ([f"pick up the {x} and place it in the basket" for x in _FOODS], 280),
    "goal": (_GOALS, 300),
    "10": (_LONG, 520),
}


def preset(task: str, image_size: int | None) -> Preset:
    """A suite such as `spatial`, or one of its tasks such as `spatial-3`."""
    suite, one, number = task.removeprefix("libero_").partition("-")
    if suite not in _SUITES:
        raise RollyardError(unknown_name("LIBERO suite", suite, _SUITES))
    (instructions, steps), size = _SUITES[suite], image_size or 256
    chosen = [index for index in range(len(instructions)) if not one or str(index) == number]
    if not chosen:
        raise RollyardError(f"Name a task from {suite}-0 to {suite}-9, and not {task}.")

    config = {
        "arguments": {
            "suite": f"libero_{suite}",
            "fresh_from": COLLECT_SEEDS,
            "cameras": ["agentview", "robot0_eye_in_hand"],
            "image_size": size,
        },
        "tasks": {
            f"{suite}-{x}": {"instruction": instructions[x], "arguments": {"number": x}}
            for x in chosen
        },
        # Named and turned as in the data sets that openpi's and LeRobot's policies learn from.
        "cameras": {"image": "agentview_image", "image2": "robot0_eye_in_hand_image"},
        "orientation": "half_turn",
        "state": hand_state("robot0", "eef_axis_angle"),
        "sensed": ["robot*"],
        "action": hand_action("robot0"),
        "step_limit": steps,
        "stop_at_success": True,
    }
    return Preset("libero_panda", "libero_env:Libero", _PACKAGES, config, size, _STATES)
