"""`lerobot:DIR` and `lerobot:REPO`: what a checkpoint reads, and how it meets a robot."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file

from rollyard.platform.core.embodiment import Embodiment, View
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import ArmState
from rollyard.platform.core.policy import WAYPOINT_SIZE, Request
from rollyard.platform.core.transforms import resized
from rollyard.platform.guests.pythons import built_python, named_python
from rollyard.platform.policies.acting import Wiring
from rollyard.platform.policies.config import LeRobotConfig
from rollyard.platform.policies.reply import MisfitError

_PACKAGES = ("lerobot[dataset,diffusion,smolvla,pi]==0.6.1",)
_VARIABLE = "ROLLYARD_LEROBOT_PYTHON"
_STATE, _ACTION, _PROCESSOR = "observation.state", "action", "policy_preprocessor.json"
# Their `select_action` only hands out the rows of `predict_action_chunk`.
_CHUNKED = ("act", "smolvla", "pi0", "pi05")
_LEAST_SPAN = 0.2  # in any unit: a number that stood still in training may move this far


@dataclass(frozen=True)
class LeRobotCheckpoint(Wiring):
    source: str  # a folder, or a repository of the hub
    config: LeRobotConfig
    settings: dict[str, Any] = field(repr=False)  # its config.json
    sources: dict[str, str]  # for each picture that it reads, the key that its processor takes
    ranges: dict[str, np.ndarray] = field(repr=False)  # [2, N]: the least and most in training

    @classmethod
    def read(cls, source: str, config: LeRobotConfig) -> Self:
        folder = _folder_of(source, ["*.json", "policy_preprocessor*"])
        if not (folder / _PROCESSOR).is_file():
            raise RollyardError(
                f"{source} has no {_PROCESSOR}. Give the pretrained_model folder of a checkpoint. "
                "One from before lerobot 0.4 needs lerobot's migrate_policy_normalization.py."
            )
        try:
            settings = json.loads((folder / "config.json").read_bytes())
            steps = json.loads((folder / _PROCESSOR).read_bytes())["steps"]
            files = [load_file(folder / x["state_file"]) for x in steps if x.get("state_file")]
            features = settings["input_features"]
        except (OSError, ValueError, KeyError) as error:
            raise RollyardError(f"Cannot read {source} ({error!r}). Copy it again.") from None

        renames = [x["config"].get("rename_map", {}) for x in steps]
        given = {new: old for each in renames for old, new in each.items()}
        pictures = [x for x in features if features[x]["type"] == "VISUAL" and "empty_" not in x]
        # A policy that was tuned with renamed cameras had only those.
        sources = {x: given.get(x, x) for x in pictures if x in given or not {*given} & {*pictures}}
        statistics = {key: each for file in files for key, each in file.items()}
        ranges = {
            key: np.array([statistics[f"{key}.{end}"].ravel() for end in ("min", "max")])
            for key in (_STATE, _ACTION)
            if f"{key}.min" in statistics
        }
        path = str(Path(source).absolute()) if Path(source).is_dir() else source
        return cls(path, config, settings, sources, ranges)

    @property
    def method(self) -> str:
        has_memory = self.settings.get("temporal_ensemble_coeff") is not None
        is_plain = not (has_memory or self.settings.get("use_relative_actions"))
        return "act_batch" if self.settings["type"] in _CHUNKED and is_plain else "act"

    @property
    def image_size(self) -> int | None:
        return max((min(self._shape(key)[1:]) for key in self.sources), default=None)

    @property
    def views(self) -> tuple[str, ...]:
        """Those that it would be given by name."""
        return tuple(filter(None, map(self._view_named, self.sources.values())))

    def program(self, device: str) -> tuple[str, str, dict[str, Any]]:
        """A Python, a class and its arguments. This fetches whatever this machine lacks."""
        named = self.config.python or os.environ.get(_VARIABLE)
        python = named_python(named, self.source) if named else None
        python = python or built_python("lerobot", _PACKAGES, _VARIABLE)
        name = "lerobot_policy:Chunks" if self.method == "act_batch" else "lerobot_policy:Steps"
        return python, name, {"path": str(_folder_of(self.source, None)), "device": device}

    def require_pace(self, robot: Embodiment | None) -> None:
        """None stands for one arm under Sys0."""
        if self.method == "act" and not (robot and robot.action_size):
            raise RollyardError(
                f"{self.source} must see every step, and Sys0 asks for a plan of several. On "
                f"Rollyard's own arms, use a policy that gives chunks: {', '.join(_CHUNKED)}."
            )

    def require_fit(self, robot: Embodiment) -> None:
        if other := {*self.settings["input_features"]} - {_STATE} - self._pictures:
            raise MisfitError(f"{self.source} reads {min(other)}, which no robot here senses.")
        whole = robot.joints + WAYPOINT_SIZE * robot.hands
        for key, size in ((_STATE, robot.state_size), (_ACTION, robot.action_size)):
            if (taken := self._size(key)) not in (0, size or whole):
                raise MisfitError(
                    f"{self.source} has {taken} numbers as {key}, and {robot} has {size or whole}. "
                    "It was trained for another robot, or with a rotation in another form."
                )
        self._cameras(robot)

        ends: list[Any] = [(each.low, each.high) for each in robot.action]
        if robot.action_size and _ACTION in self.ranges and all(map(all, ends)):
            allowed = np.hstack(ends)
            for learned in self.ranges[_ACTION]:
                self._require_near(learned, allowed, "its actions reach", "the robot takes")

    def observation(self, request: Request) -> dict[str, np.ndarray]:
        now, robot = request.observation, request.embodiment
        assert robot
        if not request.history:
            self.require_fit(robot)
        made = {
            self.sources[key]: resized(now.views[view.name], self._shape(key)[1:])
            for key, view in self._cameras(robot).items()
        }
        if self._size(_STATE):
            made[_STATE] = _numbers(now.state).astype(np.float32)
        if not request.history and _STATE in self.ranges and _STATE in made:
            self._require_near(made[_STATE], self.ranges[_STATE], "the state is", "it has seen")
        return made

    def size(self, robot: Embodiment) -> int:
        return self._size(_ACTION)

    def rows(self, given: np.ndarray, robot: Embodiment) -> np.ndarray:
        """An export of Rollyard's own arms has joints, then poses, then openings."""
        if robot.action_size:
            return given
        poses = given[:, robot.joints : -robot.hands].reshape(len(given), robot.hands, 7).copy()
        poses[..., 3:] /= np.linalg.norm(poses[..., 3:], axis=-1, keepdims=True)
        openings = given[:, -robot.hands :, None].astype(float).clip(0, robot.stroke)
        return np.concatenate([poses, openings], axis=-1).reshape(len(given), -1)

    @property
    def _pictures(self) -> set[str]:
        return {k for k, x in self.settings["input_features"].items() if x["type"] == "VISUAL"}

    def _shape(self, key: str) -> Any:
        features = self.settings["input_features"] | self.settings["output_features"]
        return tuple(features[key]["shape"]) if key in features else (0,)

    def _size(self, key: str) -> int:
        """A tuned policy's config may still have the sizes of the one that it began from."""
        stated = self._shape(key)[0]
        return self.ranges[key].shape[1] if stated and key in self.ranges else stated

    def _view_named(self, source: str) -> str | None:
        own = source.removeprefix("observation.").removeprefix("images.")
        return self.config.cameras.get(source, self.config.cameras.get(own, own))

    def _cameras(self, robot: Embodiment) -> dict[str, View]:
        """One camera needs no name."""
        views = {each.name: each for each in robot.cameras}
        if len(self.sources) == len(views) == 1:
            return dict(zip(self.sources, robot.cameras, strict=True))
        names = {key: x for key in self.sources if (x := self._view_named(self.sources[key]))}
        if lacking := [key for key, name in names.items() if name not in views]:
            raise MisfitError(
                f"{self.source} reads {self.sources[lacking[0]]}, and {robot} has the views "
                f"{', '.join(views) or 'none'}. Say which is meant in lerobot:DIR#CONFIG.yaml, as "
                f"in `cameras: {{{self.sources[lacking[0]]}: {next(iter(views), 'null')}}}`."
            )
        return {key: views[name] for key, name in names.items()}

    def _require_near(self, values: np.ndarray, ends: np.ndarray, given: str, known: str) -> None:
        """Further from a range than the range is wide is another unit or another meaning."""
        low, high = ends
        beyond = np.maximum(low - values, values - high) / np.maximum(high - low, _LEAST_SPAN)
        if self.config.check_statistics and beyond[at := int(beyond.argmax())] > 1:
            raise MisfitError(
                f"{self.source} does not fit this robot: in number {at}, {given} {values[at]:.3g}, "
                f"and {known} {low[at]:.3g} to {high[at]:.3g}. Check the units, the order and the "
                "rotation's form. If they are right, set `check_statistics: false` in "
                "lerobot:DIR#CONFIG.yaml."
            )


def _numbers(state: ArmState) -> np.ndarray:
    if state.vector is not None and state.vector.size:
        return state.vector
    return np.concatenate([state.joints, state.tcp.ravel(), np.ravel(state.gripper)])


def _folder_of(source: str, patterns: list[str] | None) -> Path:
    """Of `lerobot-train`'s output, its last checkpoint."""
    if (path := Path(source)).is_dir():
        inner = (path / "checkpoints/last/pretrained_model", path / "pretrained_model")
        return next((each for each in inner if each.is_dir()), path).absolute()

    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(source, allow_patterns=patterns))
    except Exception as error:  # the hub's errors have no common base
        raise RollyardError(
            f"{source} is no folder, and the hub did not give it ({type(error).__name__}). Check "
            "the name, or download it and give its folder."
        ) from None
