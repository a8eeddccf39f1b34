"""Requests and replies as the maps that `rollyard serve` speaks. Nothing is lost on the way.

A plain openpi client needs only `prompt` and the `observation/` keys, and reads `actions`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rollyard.platform.core.embodiment import Camera, Embodiment
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import (
    HORIZON,
    WAYPOINT_SPACING,
    Decision,
    Plan,
    Rejection,
    Request,
    Status,
    Transition,
)

PROTOCOL = 1  # in the server's metadata, under `rollyard`
IMAGES = "observation/images/"
START_OVER = "start_over"  # begins an error frame, as the name of a fault does
CANNOT_ANSWER = "Cannot answer"  # begins one that the policy is not to blame for
FINGERPRINT = "fingerprint"  # in the metadata, and in a reply whenever it has changed

_STATE = "observation/"


def request_map(request: Request) -> dict[str, Any]:
    now = request.observation
    return {
        "prompt": request.instruction,
        **{IMAGES + name: image for name, image in now.views.items()},
        **_arm_map(now.state, _STATE),
        **_arm_map(now.commanded, "commanded/"),
        "rollout": request.rollout,
        "version": request.version,
        "time": now.time,
        "plan_start": request.plan_start,
        "notes": list(request.notes),
        "reference": request.reference,
        "cameras": [camera.model_dump() for camera in request.cameras],
        "embodiment": request.embodiment and request.embodiment.model_dump(exclude_defaults=True),
        "history": [
            {
                "time": each.time,
                "state": _arm_map(each.state),
                "requested": decision_map(each.requested, each.state),
                "executed": [_arm_map(state) for state in each.executed],
                "rejection": each.rejection and each.rejection.value,
            }
            for each in request.history
        ],
    }


def request_from(message: Mapping[Any, Any], rollout: str) -> Request:
    """`rollout` serves if the message names none. Raises ValueError with the cause."""
    try:
        return _request(message, rollout)
    except KeyError as error:
        raise ValueError(f"the observation has no {error}; it has {list(message)!r:.300}") from None
    except (TypeError, AttributeError) as error:
        raise ValueError(f"the observation has a value of the wrong type ({error})") from None


def decision_map(decision: Decision, state: ArmState) -> dict[str, Any]:
    """Without a plan, the actions stay at `state`, for clients that read nothing else.

    Without `times`, the actions are the embodiment's own.
    """
    plan = decision.plan
    if plan and plan.actions is not None:
        times, actions = None, plan.actions
    elif plan:
        times, actions = plan.times, plan.rows
    elif state.vector is not None and not state.tcp.size:
        times, actions = None, np.tile(state.vector, (HORIZON, 1))
    else:
        times = WAYPOINT_SPACING * np.arange(1, HORIZON + 1)
        actions = np.tile(np.ravel([(*x.tcp, x.gripper) for x in state.arms]), (HORIZON, 1))
    phase = decision.phase
    return {"actions": actions, "times": times, "status": decision.status.value, "phase": phase}


def decision_from(message: Mapping[str, Any]) -> Decision:
    status = Status(message["status"])
    if message["times"] is None:
        plan = Plan.of_actions(message["actions"])
    else:
        actions = np.array(message["actions"], float, ndmin=2)
        plan = Plan.of_rows(np.array(message["times"], float), actions)
    phase = message["phase"]
    return Decision(status, plan if status is Status.EXECUTE else None, phase)


def _request(message: Mapping[Any, Any], rollout: str) -> Request:
    if not isinstance(message["prompt"], str):
        raise ValueError("`prompt` must be text")
    names = [key for key in message if isinstance(key, str) and key.startswith(IMAGES)]
    views = {key.removeprefix(IMAGES): _image(message, key) for key in names}
    robot = Embodiment.model_validate(given) if (given := message.get("embodiment")) else None
    state = _arm(message, robot, _STATE)
    has_command = "commanded/tcp" in message or "commanded/vector" in message
    commanded = _arm(message, robot, "commanded/") if has_command else state
    time = float(message.get("time", 0))
    reference = None if message.get("reference") is None else _image(message, "reference")

    history = tuple(
        Transition(
            float(each["time"]),
            _arm(each["state"], robot),
            decision_from(each["requested"]),
            [_arm(state, robot) for state in each["executed"]],
            each["rejection"] and Rejection(each["rejection"]),
        )
        for each in message.get("history", ())
    )
    return Request(
        rollout=str(message.get("rollout", rollout)),
        instruction=message["prompt"],
        version=int(message.get("version", 0)),
        observation=Observation(time, views, state, commanded, None if history else reference),
        plan_start=float(message.get("plan_start", time)),
        history=history,
        notes=tuple(map(str, message.get("notes", ()))),
        reference=reference,
        cameras=tuple(map(Camera.model_validate, message.get("cameras", ()))),
        embodiment=robot,
    )


def _arm_map(state: ArmState, prefix: str = "") -> dict[str, Any]:
    values = {"joints": state.joints, "tcp": state.tcp, "gripper": state.gripper, "via": state.via}
    values["vector"] = state.vector
    return {prefix + key: value for key, value in values.items() if value is not None}


def _arm(message: Mapping[str, Any], robot: Embodiment | None, prefix: str = "") -> ArmState:
    def numbers(key: str, count: int | None) -> np.ndarray:
        values = np.array(message[prefix + key], float).ravel()
        if count not in (None, len(values)) or not np.isfinite(values).all():
            raise ValueError(f"`{prefix}{key}` must hold {count or 'only'} finite numbers")
        return values

    via, vector = message.get(f"{prefix}via"), message.get(f"{prefix}vector")
    if vector is not None and f"{prefix}tcp" not in message:
        return ArmState.of_vector(vector)
    hands = max(robot.hands, 1) if robot else 1
    joints, tcp = numbers("joints", None), numbers("tcp", None if robot else 7)
    openings = numbers("gripper", hands)
    return ArmState(
        joints,
        tcp.reshape(hands, 7) if hands > 1 else tcp,
        openings if hands > 1 else openings.item(),
        None if via is None else np.array(via, float),
        None if vector is None else np.array(vector),
    )


def _image(message: Mapping[str, Any], key: str) -> np.ndarray:
    image = np.array(message[key])
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise ValueError(f"`{key}` must be uint8 [H, W, 3], not {image.dtype} {list(image.shape)}")
    return image
