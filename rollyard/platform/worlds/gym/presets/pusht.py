"""PushT, as the Diffusion Policy recording has it: a 96 px image and the pusher's position."""

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.worlds.gym.presets.preset import USUAL_SIZE, Preset

# pymunk 7 has dropped a call that gym-pusht makes, and its physics may differ between releases.
_PACKAGES = ("gym-pusht==0.1.8", "pymunk==6.11.1", "gymnasium==1.4.0")


def preset(task: str, image_size: int | None) -> Preset:
    image_size = image_size or USUAL_SIZE
    if task:
        raise RollyardError(f"PushT has one task. Write pusht, not pusht:{task}.")
    config = {
        "arguments": {
            "obs_type": "pixels_agent_pos",
            "observation_width": image_size,
            "observation_height": image_size,
        },
        "instruction": "Push the T-shaped block onto the T-shaped target.",
        "cameras": {"img": "pixels"},
        "state": [{"name": "agent_pos", "key": "agent_pos", "unit": "px"}],
        "action": [
            {
                "name": "action",
                "size": 2,
                "unit": "px",
                "meaning": "absolute",
                "starts_at": "agent_pos",
            }
        ],
        "figures": {"best_coverage": {"info": "coverage", "take": "max"}},
        "share_process": True,
    }
    return Preset("pusht", "gym_pusht:gym_pusht/PushT-v0", _PACKAGES, config, image_size)
