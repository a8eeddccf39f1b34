"""The lines to write in a mapping file, for messages about what a source does not state."""

import math
from collections.abc import Mapping

type Shapes = Mapping[str, tuple[int, ...]]

_LEAD = "Write this in a file, correct it, and import with --mapping FILE"
ARM = """\
  delay: 0.0             # s from an observation to the start of its action
  arm:
    position: {key: "COLUMN[0:3]", unit: m}                  # or cm, mm
    rotation: {key: "COLUMN[3:6]", form: rotvec, unit: rad}  # or quat_wxyz, quat_xyzw, matrix, euler_xyz
    opening: {key: "COLUMN[6]", closed: 0.0, open: 1.0}      # the column's values at either end
    stroke: 0.08                         # m, at the widest
    T_base_frame: [0, 0, 0, 1, 0, 0, 0]  # the poses' frame in the base frame: x y z qw qx qy qz
    T_tool_tcp: [0, 0, 0, 1, 0, 0, 0]    # the TCP on the tool: z out of the hand, y along the fingers' travel"""  # noqa: E501

DELAY = f"{_LEAD}:\n{ARM.splitlines()[0]}"
INSTRUCTION = f"{_LEAD}:\n  instruction: Pick up the cup"
RATE = "Add --fps F, or write in a file for --mapping:\n  fps: 10"


def for_actions(columns: Shapes | None = None) -> str:
    return (
        f"{_LEAD}{_listed(columns)}:\n  state: [COLUMN]\n  action: [COLUMN]\n"
        "  action_meaning: absolute   # or delta"
    )


def _listed(columns: Shapes | None) -> str:
    sizes = [f"{name} ({math.prod(shape)})" for name, shape in (columns or {}).items()]
    return f". The columns are {', '.join(sizes)}" if sizes else ""
