"""A request as chat messages, and the model's text as a decision."""

import base64
import io
import json
import re
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, ValidationError

from rollyard.platform.core.geometry.pose import top_down, yaw_of
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.policy import Decision, Plan, Request, Status
from rollyard.platform.robots.arm_model import Arm
from rollyard.platform.robots.sys0_config import Sys0Config

_TASK = """\
You control a robot arm whose parallel gripper points down at a table. Pick up the object that the \
instruction names, hold it at least 5 cm above the table, and then answer with status "complete".

Positions are those of the point between the fingertips, in metres in the robot's base frame: x \
away from the robot, y to its left, z up, with the table at z = 0. Yaw is in radians about z; at 0 \
the fingers travel along y. The gripper's opening is in metres, from 0 to {stroke}.

Answer with one JSON object and nothing else:
{{"status": "execute", "waypoints": [{{"t": 0.4, "x": 0.5, "y": 0, "z": 0.2, "yaw": 0, \
"gripper": {stroke}}}]}}
`t` is in seconds from the plan's start, and rises. You are asked again after {period:g} s. The \
other statuses need no waypoints: "observe" waits, "complete" ends the task, "escalate" gives up. \
A plan is rejected if it leaves the box from {low} to {high}, moves faster than {speed:g} m/s or \
{turn:g} rad/s, or hits the table. Three rejections in a row fail the task."""


class _Waypoint(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    t: float
    x: float
    y: float
    z: float
    yaw: float
    gripper: float


class _Answer(BaseModel):
    status: Status
    waypoints: list[_Waypoint] | None = None


def system_message(sys0: Sys0Config, arm: Arm) -> dict[str, Any]:
    text = _TASK.format(
        stroke=arm.usual_gripper.stroke,
        period=sys0.replan_steps / arm.rate,
        low=sys0.workspace_low,
        high=sys0.workspace_high,
        speed=sys0.max_speed,
        turn=sys0.max_turn_rate,
    )
    return {"role": "system", "content": text}


def user_message(request: Request) -> dict[str, Any]:
    now = request.observation
    facts = {
        "instruction": request.instruction,
        "earlier_instructions": list(request.notes),
        "time": now.time,
        "plan_start": round(request.plan_start, 3),
        "measured": _state(now.state),
        "commanded": _state(now.commanded),
        "history": [
            {
                "time": each.time,
                "measured": _state(each.state),
                "status": each.requested.status,
                "requested": (p := each.requested.plan) and _pose(p.tcp[-1], p.gripper[-1]),
                "executed": _state(each.executed[-1]),
                "rejection": each.rejection,
            }
            for each in request.history
        ],
    }
    if request.cameras:
        facts["cameras"] = [camera.model_dump() for camera in request.cameras]
        facts["camera_convention"] = "x, y, z, qw, qx, qy, qz; x right, y up, looking along -z"

    pictures = {f"The {name} view:": image for name, image in now.views.items()}
    if request.reference is not None:
        pictures["The picture that the instruction points to:"] = request.reference

    content: list[dict[str, Any]] = [{"type": "text", "text": json.dumps(facts)}]
    for label, image in pictures.items():
        content.append({"type": "text", "text": label})
        content.append({"type": "image_url", "image_url": {"url": _data_uri(image)}})
    return {"role": "user", "content": content}


def read_decision(text: str) -> Decision:
    """Words or a code fence may surround the object. Raises ValueError with the format error."""
    if not (found := re.search(r"\{.*\}", text, re.DOTALL)):
        raise ValueError("the answer holds no JSON object")
    try:
        answer = _Answer.model_validate_json(found[0])
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()) from None
    if answer.status is not Status.EXECUTE:
        return Decision(answer.status)
    if not answer.waypoints:
        raise ValueError('"execute" needs waypoints')

    rows = np.array([list(dict(each).values()) for each in answer.waypoints])
    plan = Plan(rows[:, 0], top_down(rows[:, 1:4], rows[:, 4]), rows[:, 5])
    if flaw := plan.flaw():
        raise ValueError(flaw)
    return Decision(Status.EXECUTE, plan)


def _state(state: ArmState) -> dict[str, float]:
    return _pose(state.tcp, state.gripper)


def _pose(tcp: np.ndarray, gripper: float) -> dict[str, float]:
    values = np.round([*tcp[:3], yaw_of(tcp), gripper], 4).tolist()
    return dict(zip(("x", "y", "z", "yaw", "gripper"), values, strict=True))


def _data_uri(image: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(image).save(stream, "PNG")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
