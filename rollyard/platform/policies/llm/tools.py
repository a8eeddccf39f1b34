"""The one tool of a tool-using run. It knows the calibration, and nothing of the objects."""

import json

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rollyard.platform.core.geometry.camera import unproject
from rollyard.platform.core.policy import Request


class _Locate(BaseModel):
    """The point of the base frame, at a given height, that a pixel of a view shows."""

    model_config = ConfigDict(allow_inf_nan=False)

    view: str
    right: float = Field(ge=0, le=1, description="share of the width, from the left edge")
    down: float = Field(ge=0, le=1, description="share of the height, from the top edge")
    z: float = Field(description="the point's height above the table, in metres")


TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "locate",
            "description": _Locate.__doc__,
            "parameters": _Locate.model_json_schema(),
        },
    }
]


def run_tool(name: str, arguments: str, request: Request) -> str:
    """Raises ValueError with the format error."""
    if name != "locate":
        raise ValueError(f"there is no tool {name}")
    try:
        asked = _Locate.model_validate_json(arguments)
    except ValidationError as error:
        raise ValueError(f"bad arguments: {error.errors()[0]['msg']}") from None
    cameras = {camera.name: camera for camera in request.cameras}
    if asked.view not in cameras:
        raise ValueError(f"`view` must be one of {list(cameras)}")

    pixel, tcp = np.array([asked.right, asked.down]), request.observation.state.tcp
    point = unproject(cameras[asked.view], pixel, tcp, 1, asked.z)
    return json.dumps(dict(zip("xyz", point.round(4).tolist(), strict=True)))
