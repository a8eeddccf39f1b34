"""The process that Gymnasium environments run in. `process.py` starts it, and is its client.

It imports only the standard library, NumPy and Gymnasium.
"""

from __future__ import annotations

import faulthandler
import os
import platform
import signal
import sys
import traceback
from contextlib import suppress
from importlib import metadata
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

_MOST_IDLE = 64  # environments kept for a later rollout of their task


class UnfitError(Exception):
    """The environment works, but not in a way that Rollyard can use."""


class Slot:
    """One environment, and what it last observed."""

    def __init__(self, task: str, env: Any) -> None:
        self.task, self.env = task, env
        self.observation: Any = None


class Server:
    """Each public method is a call that the client can make."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._slots: dict[int, Slot] = {}
        self._idle: list[Slot] = []
        self._unfinished: Any = None

    def describe(self, task: str) -> dict[str, Any]:
        env = self._make(task)
        self._idle.append(Slot(task, env))
        if (method := self._settings["teacher"]) and not _method(env, method):
            raise UnfitError(f"it has no method {method!r}. Correct `teacher` in its config")
        return {
            "observation_space": _describe(env.observation_space, "observation"),
            "action_space": _describe(env.action_space, "action"),
            "can_render": "rgb_array" in env.metadata.get("render_modes", ()),
            "puts_off_images": hasattr(env.unwrapped, "with_images"),
            "rate": env.metadata.get("render_fps"),
            "step_time": _step_time(env.unwrapped),
            "step_limit": env.spec.max_episode_steps,
            "versions": _versions(),
        }

    def preview(self, order: dict[str, Any]) -> dict[str, Any]:
        """The first moment of a rollout, from an environment that is made to be drawn."""
        self.close()
        self._settings["arguments"]["render_mode"] = "rgb_array"
        return self.reset([order])[0]

    def reset(self, orders: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """An order has `slot`, `task`, `seed` and `draw`."""
        self._idle += [self._slots.pop(x["slot"]) for x in orders if x["slot"] in self._slots]
        moments = []
        for order in orders:
            slot = self._slots[order["slot"]] = self._take(order["task"])
            observation, info = slot.env.reset(seed=order["seed"])
            moments.append(self._moment(slot, observation, order["draw"]))
            moments[-1]["success"] = False if set(info) & {*self._settings["success"]} else None

        while len(self._idle) > _MOST_IDLE:
            self._idle.pop(0).env.close()
        return self._finished(moments)

    def step(self, orders: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        """An order has `slot`, `actions`, `draw` for each action, and `draw_end`."""
        return self._finished([self._play(self._slots[each["slot"]], each) for each in orders])

    def teach(self, slots: list[int]) -> list[Any]:
        """The expert's next action in each slot."""
        method, held = self._settings["teacher"], [self._slots[each] for each in slots]
        return [_method(each.env, method)(each.observation) for each in held]

    def close(self) -> None:
        for slot in [*self._slots.values(), *self._idle]:
            slot.env.close()
        self._slots, self._idle = {}, []

    def _make(self, task: str) -> Any:
        import gymnasium

        settings = self._settings
        arguments = {**settings["arguments"], **settings["tasks"][task]}
        if settings["step_limit"]:
            arguments["max_episode_steps"] = settings["step_limit"]
        return gymnasium.make(settings["id"], disable_env_checker=True, **arguments)

    def _take(self, task: str) -> Slot:
        for slot in self._idle:
            if slot.task == task:
                self._idle.remove(slot)
                return slot
        return Slot(task, self._make(task))

    def _play(self, slot: Slot, order: dict[str, Any]) -> list[dict[str, Any]]:
        moments = []
        for number, action in enumerate(order["actions"]):
            observation, reward, terminated, truncated, info = slot.env.step(action)
            flags = [bool(info[key]) for key in self._settings["success"] if key in info]
            success = any(flags) if flags else None
            ended = bool(terminated or truncated or (success and self._settings["stop_at_success"]))

            draw = order["draw"][number] or (ended and order["draw_end"])
            moment = self._moment(slot, observation, draw)
            moment.update(reward=_number(reward), success=success, ended=ended)
            moment["info"] = {x: _number(info[x]) for x in self._settings["info"] if x in info}
            moments.append(moment)
            if ended:
                break
        return moments

    def _moment(self, slot: Slot, observation: Any, draw: bool) -> dict[str, Any]:
        env, puts_off = slot.env.unwrapped, hasattr(slot.env.unwrapped, "with_images")
        slot.observation = env.with_images(observation) if draw and puts_off else observation
        whole = draw or not puts_off
        moment = {"observation": _copy(slot.observation, slot.env.observation_space, whole)}
        if not (draw and self._settings["arguments"].get("render_mode")):
            return moment

        drawn = slot.env.render()
        if hasattr(env, "finish_rendering"):
            moment["pictures"], self._unfinished = drawn, env
        else:
            named = drawn if isinstance(drawn, dict) else {"": drawn}
            moment["pictures"] = {name: _picture(each) for name, each in named.items()}
        return moment

    def _finished(self, answer: Any) -> Any:
        """An environment may put off filling its pictures, so as to fetch many at once."""
        if self._unfinished is not None:
            self._unfinished.finish_rendering()
            self._unfinished = None
        return answer


def _method(env: Any, name: str) -> Any:
    """Of the environment or any of its wrappers, or None."""
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None


def _describe(space: Any, place: str) -> dict[str, Any]:
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        return {"low": space.low, "high": space.high}
    if isinstance(space, spaces.Dict):
        return {"keys": {key: _describe(space[key], f"{place}[{key!r}]") for key in space.spaces}}
    raise UnfitError(
        f"its {place} is {space!r:.100}, and only Box and Dict spaces are supported. Register "
        "it with a wrapper that turns this space into a Box"
    )


def _copy(value: Any, space: Any, whole: bool, place: str = "observation") -> Any:
    """An environment may write its next observation into the same arrays."""
    if hasattr(space, "spaces"):
        keys = (key for key in space.spaces if whole or key in value)
        return {key: _copy(value[key], space[key], whole, f"{place}[{key!r}]") for key in keys}
    array = np.array(value)
    if array.shape != space.shape or array.dtype.kind not in "biuf":
        raise UnfitError(
            f"its {place} is {array.dtype} of shape {array.shape}, where its space says "
            f"{space.dtype} of shape {space.shape}. Correct one of them"
        )
    return array


def _picture(drawn: Any) -> np.ndarray:
    array = np.array(drawn)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] not in (3, 4):
        raise UnfitError(
            f"its render() gave {array.dtype} of shape {array.shape}, and not a uint8 RGB image"
        )
    return array[..., :3]


def _number(value: Any) -> float:
    return float(np.asarray(value).item())


def _step_time(env: Any) -> float | None:
    """Gymnasium's MuJoCo environments round their rate, but have the exact time of a step."""
    return float(env.dt) if hasattr(env, "frame_skip") and hasattr(env, "dt") else None


def _versions() -> dict[str, str]:
    """Of Python, and of each installed package that making the environment has imported."""
    versions = {"python": platform.python_version()}
    imported = {name.lower() for name in sys.modules}
    for package in metadata.distributions():
        name = (package.metadata["Name"] or "").lower()
        modules = [name.replace("-", "_"), *(package.read_text("top_level.txt") or "").split()]
        if imported.intersection(each.lower() for each in modules):
            versions.setdefault(name, package.version)
    return dict(sorted(versions.items()))


def _failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, UnfitError):
        return {"unfit": str(error)}
    place = traceback.extract_tb(error.__traceback__)[-1]
    return {
        "error": f"{type(error).__name__}: {error!s:.500} (at {place.filename}:{place.lineno})",
        "missing": error.name if isinstance(error, ModuleNotFoundError) else None,
    }


def main(connection: Connection, trace: int, parent: int) -> None:
    """A call that crashes, or outlasts its time, writes its stacks to `trace` and ends us."""
    from guest_link import decode, encode, end_with

    faulthandler.enable(trace)
    end_with(parent)
    settings = decode(connection.recv_bytes())
    if settings["folder"]:
        sys.path.insert(0, settings["folder"])

    server = Server(settings)
    while True:
        call, argument, seconds = decode(connection.recv_bytes())
        faulthandler.dump_traceback_later(seconds, file=trace, exit=True)
        try:
            answer = encode({"value": getattr(server, call)(*argument)})
        except (Exception, SystemExit) as error:  # an environment may raise anything
            answer = encode(_failure(error))
        faulthandler.cancel_dump_traceback_later()
        connection.send_bytes(answer)


if __name__ == "__main__":
    pipe, trace_file, parent_id = map(int, sys.argv[1:])
    os.set_inheritable(pipe, False)
    with suppress(EOFError, ConnectionError):
        main(Connection(pipe), trace_file, parent_id)
    os.killpg(0, signal.SIGKILL)
