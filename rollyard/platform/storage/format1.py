"""Upgrades what format 1 stored, as it is read. No other module knows that format.

A store that was begun in format 1 may have been finished in a later one, so each function goes by
the shape of what it is given, and leaves anything newer as it is.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from rollyard.platform.core.embodiment import Channel, Embodiment, View, arm_channels
from rollyard.platform.core.episode import ROBOSUITE, SIMULATOR
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.mapping import DataMapping

type _Json = dict[str, Any]
type _Shapes = Mapping[str, Sequence[int]]

_RATE = 10.0  # Hz: of both of its own arms, and of every shard and model
_ARMS = {"mujoco": "rizon4", "robosuite": "panda"}
_JOINTS, _STROKE = 7, 0.1
_SHARES = {"paired", "same_when_reworded", "first_try", "within_one_retry", "right_object"}
_PHASES = ["approach", "align", "close", "lift", "verify", "recover"]


def require_resumable(root: str, version: int, kind: str) -> None:
    if version == 1 and kind in ("shards", "checkpoint"):
        raise RollyardError(
            f"{root} was begun by an earlier Rollyard, and this one cannot finish it. Choose "
            "another --out, or finish it with that release."
        )


def file(name: str, content: bytes) -> bytes:
    """One that lies outside the parts."""
    upgrades: dict[str, Callable[[_Json], _Json]] = {
        "card.json": _card,
        "shards.json": _shards,
        "results.json": _results,
    }
    return json.dumps(upgrades[name](json.loads(content))).encode() if name in upgrades else content


def table(name: str, stored: pa.Table, read: Callable[[list[str]], pa.Table]) -> pa.Table:
    """Some columns of one of a part's tables. `read` gives any others."""
    if name != "episodes":
        return stored
    if "rig" in stored.column_names:
        return pa.Table.from_pylist([*map(_shard_row, stored.to_pylist())])
    if "info" in stored.column_names and '"task_kind":' not in stored["info"][0].as_py():
        rows = zip(stored["info"].to_pylist(), read(["extents"])[0].to_pylist(), strict=True)
        infos = [json.dumps(episode_info(json.loads(x), _shapes(extents))) for x, extents in rows]
        return stored.set_column(stored.column_names.index("info"), "info", pa.array(infos))
    return stored


def export_header(header: bytes) -> bytes:
    """It held an episode's info as an object, and its digest covers that object's very text."""
    text, lead = header.decode(), '{"info":'
    if not text.startswith(lead + "{"):
        return header
    end = json.JSONDecoder().raw_decode(text, len(lead))[1]
    return (lead + json.dumps(text[len(lead) : end]) + text[end:]).encode()


def episode_info(info: _Json, shapes: _Shapes) -> _Json:
    """`shapes` are those of its stored arrays. The info kept only a picture's longest side."""
    if "task_kind" in info["case"]:
        return info
    case, imported = dict(info["case"]), info.get("imported")
    case["disturbances"] = case.pop("troubles")
    robot = case["scene"].get("robot")
    views = tuple(
        View(name=name, height=shapes[f"view.{name}"][1], width=shapes[f"view.{name}"][2])
        for name in (each["name"] for each in case["scene"]["rig"]["cameras"])
    )
    new = info | {"case": _recording(case, imported, views) if robot else _pick(case, views)}

    has_truth = info["origin"] in ("simulated", "replayed", "twin") and not robot
    new["simulator"] = SIMULATOR if has_truth else ""
    new["domain"] = robot["domain"] if robot else "real" if info["origin"] == "real" else "sim"
    if imported:
        mapping = DataMapping.model_validate(imported["mapping"])
        new |= {
            "imported": {k: v for k, v in imported.items() if k != "simulator"},
            "simulator": imported["simulator"] and ROBOSUITE + imported["simulator"],
            "domain": mapping.domain,
            "credit": imported["source"],
            "licence": imported["licence"],
            "sync_tolerance": mapping.tolerance,
        }
    if change := info["perturbation"]:
        figures = {name: change[name] for name in ("turn", "threshold", "displacement")}
        new["perturbation"] = {k: v for k, v in change.items() if k not in figures}
        new["perturbation"]["figures"] = figures
    return new


def _pick(case: _Json, cameras: tuple[View, ...]) -> _Json:
    rig = case["scene"]["rig"]
    channels = arm_channels(_JOINTS, rig["gripper"]["stroke"])
    name = _ARMS[case["scene"]["engine"]]
    robot = Embodiment(name=name, state=channels, action=channels, cameras=cameras, rate=_RATE)
    goals = [
        {key: value for key, value in goal.items() if key != "target"}
        | {"referents": [goal["target"]], "pictured": goal["naming"] == "reference"}
        for goal in case["goals"]
    ]
    return case | {"task_kind": "pick", "embodiment": robot.model_dump(), "goals": goals}


def _recording(case: _Json, imported: _Json | None, cameras: tuple[View, ...]) -> _Json:
    """Without `imported`, it is a world model's rollout that began from a recording."""
    robot, rig = case["scene"]["robot"], case["scene"]["rig"]
    mapping = imported["mapping"] if imported else {}
    commanded = (mapping.get("arm") or {}).get("commanded", {})
    embodiment = _embodiment(robot["body"], robot, rig["gripper"]["stroke"], commanded)
    return {key: value for key, value in case.items() if key not in ("scene", "lift_height")} | {
        "task_kind": case["task"],
        "embodiment": embodiment.model_copy(update={"cameras": cameras}).model_dump(),
        "goals": [{"time": x["time"], "instruction": x["instruction"]} for x in case["goals"]],
        "delay_known": not imported or mapping["delay"] is not None,
        "step_rate": None if imported else _RATE,
    }


def _embodiment(body: _Json, robot: _Json, stroke: float, commanded: _Json) -> Embodiment:
    state = [Channel(name="state", size=body["state"])] if body["state"] else []
    action = []
    if body["action"]:
        known = {"meaning": robot.get("action_meaning"), "commanded": robot.get("commanded", True)}
        action.append(Channel(name="action", size=body["action"], **known))
    if body["poses"]:
        state += arm_channels(body["joints"], stroke)
        for channel, key in zip(arm_channels(0, stroke), ("position", "opening"), strict=True):
            action.append(channel.model_copy(update={"commanded": bool(commanded.get(key))}))
    rate = robot.get("fps", _RATE)
    return Embodiment(name=body["name"], state=tuple(state), action=tuple(action), rate=rate)


def _shapes(extents: str) -> _Shapes:
    return {name: extent[1:] for name, extent in json.loads(extents).items()}


def _shard_row(row: _Json) -> _Json:
    cameras = json.loads(row.pop("rig"))["cameras"]
    calibration = [each for each in cameras if each["fovy"]]
    return row | {
        "views": [each["name"] for each in cameras],
        "calibration": json.dumps(calibration),
    }


def _shards(info: _Json) -> _Json:
    return info if "rate" in info else _with_embodiments(info) | {"rate": _RATE, "phases": _PHASES}


def _card(card: _Json) -> _Json:
    return (
        card
        if "rate" in card["data"]
        else _with_embodiments(card) | {"data": _shards(card["data"])}
    )


def _with_embodiments(values: _Json) -> _Json:
    robots = [_embodiment(each, {}, _STROKE, {}).model_dump() for each in values.pop("bodies", ())]
    return values | {"embodiments": robots}


def _results(results: _Json) -> _Json:
    for score in (*results["results"], *results["leaderboard"]):
        if "task_kind" not in score:
            is_pick = score["measures"]["collisions"] is not None or score[
                "outcomes"
            ].keys().isdisjoint(("failed", "unjudged"))
            score["task_kind"] = "pick" if is_pick else score["task"]
            if "unjudged" in score["outcomes"]:
                score |= dict.fromkeys(("rate", "low", "high")) | {"unscored": score["trials"]}
                score["measures"] |= dict.fromkeys(_SHARES & score["measures"].keys())
                results |= {"comparisons": [], "training_seeds": []}
    return results
