"""A failure's label, checked against its stored poses and against contacts that MuJoCo finds anew.

It shares no code with Rollyard's own diagnosis, and goes by the family, which that never knows.
"""

import re
from itertools import takewhile

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.task import task_of
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.scene_model import compile_scene

_WAYS = {"beyond": (1, 0, 0), "short of": (-1, 0, 0), "above": (0, 0, 1), "below": (0, 0, -1)}
_WAYS |= {"to the left of": (0, 1, 0), "to the right of": (0, -1, 0)}
_RELATION = re.compile(rf"(\d+) cm ({'|'.join(_WAYS)})")
_LOSSES = ("slip", "drop", "early_release", "off_mark", "falls_short", "wrong_destination")


class SecondReading:
    def __init__(self, episode: Episode) -> None:
        assert episode.truth and episode.info.perturbation and episode.info.failure
        self.episode, self.case = episode, SceneCase.of(episode.info.case)
        self.change, self.label = episode.info.perturbation, episode.info.failure
        self.truth = episode.truth
        self.poses, self.tcp = episode.truth.object_poses, episode.measured.tcp[..., :3]
        self.pinched = _pinches(self.case, episode.truth.integration_state)  # [T, E, N]

        # The object of the errand that the change fell on: the first that is not in place.
        self.stages = task_of(self.case).stages(self.case)
        lasts = {each.object: each for each in self.stages}.values()
        undone = (x for x in lasts if not x.holds(self.case, episode.measured, episode.truth)[-1])
        self.last = next(undone)
        earlier = [*takewhile(lambda each: each is not self.last, lasts)]
        dones = (x.holds(self.case, episode.measured, episode.truth).argmax() for x in earlier)
        self.start = max(self.change.start_frame, *dones, 0)
        self.is_pushed = self.last.kind == "push"

    def problems(self) -> list[str]:
        (frame, about), label, found = self.event(), self.label, []
        if abs(self.episode.times[frame] - label.time) > 0.5 + 1e-6:
            found.append(f"time: {self.episode.times[frame]:.1f} s")
        if self.case.scene.objects[about].description not in label.explanation:
            found.append(f"object: {self.case.scene.objects[about].description}")
        if said := _RELATION.findall(label.explanation):
            way = self.way()
            parts = [(int(cm) / 100, way @ _WAYS[words]) for cm, words in said]
            is_whole = max(true for _, true in parts) > np.abs(way).max() - 1e-6
            if not is_whole or any(abs(told - true) > 0.006 for told, true in parts):
                found.append(f"place: {way.round(3)}")
        return found

    def event(self) -> tuple[int, int]:
        """Its frame, and the object that an explanation must name."""
        family, target, start = self.change.family, self.last.object, self.start
        if family == "stall":
            return start, target
        if family in ("wrong_object", "wrong_order"):
            others = [x for x in range(self.poses.shape[1]) if x != target]
            if self.is_pushed:
                return min((self._moves(x)[0], x) for x in others if self._travel(x) > 0.04)
            return min((x, other) for other in others for x, _ in self._holds(other) if x > start)
        if family == "topple":
            return next(x for x in self._moves(target) if self._has_tipped(target, x)), target
        if self.is_pushed:
            return self._push_ends(target), target
        if family == "no_close":  # when the hands move on, after they have stood
            speeds = np.linalg.norm(np.diff(self.tcp[start:], axis=0), axis=-1).min(axis=1)
            stood = int((speeds <= 0.004).argmax())
            return start + stood + int((speeds[stood:] > 0.004).argmax()), target
        if family in _LOSSES:
            return self._holds(target)[-1][1], target

        # A grasp that went wrong shows in whichever came first.
        widths = self.episode.measured.gripper[start:]
        arms = [*self.stages[[x.object for x in self.stages].index(target)].arms]
        shutting = (np.maximum.accumulate(widths) - widths > 0.01)[:, arms]
        told = self.episode.executed.gripper[start:, arms] < self.case.embodiment.stroke / 2
        frames = [end for _, end in self._holds(target)[-1:]]
        if family == "late_arm" and len(arms) > 1:
            frames += [x for x in self._moves(target) if self._rise(target)[x] > 0.005][:1]
        elif not frames or len(arms) > 1:
            empty = ~self.pinched[start:, arms, target].any(axis=0)
            closed = (shutting if (shutting & empty).any() else told)[
                :, empty if empty.any() else ...
            ]
            frames += [start + int(closed.any(axis=1).argmax())] * bool(empty.any() or not frames)
        has_fallen = self._has_tipped(target, -1, 45) and self._rise(target)[-1] < -0.003
        if has_fallen and not self._holds(target):
            frames.append(next(x for x in self._moves(target) if self._has_tipped(target, x)))
        return min(frames), target

    def way(self) -> np.ndarray:
        """Between the two things that the explanation places, at its frame."""
        words, frame, target = self.label.explanation, self.label.frame, self.label.object
        assert target is not None
        place = self.poses[frame, target, :3]
        if "had stood" in words and "knocked over" in words:
            fallen = int(self.pinched[:, :, target].any(axis=1)[frame:].argmax())
            end = frame + fallen - 1 if fallen else -1
            return (self.poses[end, target, :3] - self.poses[0, target, :3]) * (1, 1, 0)
        if "had stood" in words:
            return (place - self.poses[0, target, :3]) * (0, 0, 1)

        hand = re.search(r"\w+ gripper (closed|passed|began|was)|with the \w* ?gripper", words)
        if not hand:
            destination = next(x.destination for x in self.stages[::-1] if x.object == target)
            assert destination is not None
            frame = -1 if " ended " in words else frame
            return (self.poses[frame, target, :3] - self._point(destination, frame)) * (1, 1, 0)
        tcp, thing = self.tcp[frame, int("right" in hand[0])], self.case.scene.objects[target]
        if not thing.is_loose:
            return tcp - self._point(target, frame)
        grips = thing.assembly.grips if thing.assembly else ()
        ways = (tcp - self._point(target, frame, (x, 0, 0)) for x in grips or (0,))
        return min(ways, key=lambda way: float(np.linalg.norm(way)))

    def _push_ends(self, index: int) -> int:
        """Where it left the place that it had reached, or else stopped, or else was passed by."""
        places = self.poses[:, index, :3]
        arrived = np.flatnonzero(self.last.holds(self.case, self.episode.measured, self.truth))
        if len(arrived):
            return int(arrived[-1]) + 1
        if np.linalg.norm(places[-1] - places[0]) > 0.02:
            strides = np.linalg.norm(np.diff(places, axis=0), axis=1)
            return int(np.flatnonzero(strides > 0.003)[-1]) + 1
        return int(np.linalg.norm(self.tcp[:, 0] - places, axis=1).argmin())

    def _point(self, index: int, frame: int, own: tuple[float, ...] | None = None) -> np.ndarray:
        """Of an object's own frame. By default, its site."""
        pose, assembly = self.poses[frame, index], self.case.scene.objects[index].assembly
        own = own or (assembly.site.position if assembly else (0, 0, 0))
        return pose[:3] + Rotation.from_quat(pose[3:], scalar_first=True).apply(own)

    def _holds(self, index: int) -> list[tuple[int, int]]:
        """Spells that last 0.4 s, or lift it. Contact may be lost for 0.2 s within one."""
        frames = np.flatnonzero(self.pinched[:, :, index].any(axis=1))
        spells = np.split(frames, np.flatnonzero(np.diff(frames) > 3) + 1)
        real = (
            x
            for x in spells
            if len(x) and (x[-1] - x[0] >= 3 or self._rise(index)[x].max() > 0.015)
        )
        return [(x[0], x[-1] + 1) for x in real]

    def _moves(self, index: int, least: float = 0.0015) -> np.ndarray:
        strides = np.linalg.norm(np.diff(self.poses[:, index, :3], axis=0), axis=1)
        frames = np.flatnonzero(strides > least) + 1
        return frames[frames > self.change.start_frame]

    def _travel(self, index: int) -> float:
        return float(
            np.linalg.norm(np.subtract(*self.poses[[-1, self.change.start_frame], index, :3]))
        )

    def _rise(self, index: int) -> np.ndarray:
        return self.poses[:, index, 2] - self.poses[0, index, 2]

    def _has_tipped(self, index: int, frame: int, degrees: float = 10) -> bool:
        """Or has left the top of a tower."""
        before, now = self.poses[[self.change.start_frame, frame], index]
        first, second = (Rotation.from_quat(x[3:], scalar_first=True) for x in (before, now))
        up = (second * first.inv()).apply((0, 0, 1))
        return bool(up[2] < np.cos(np.radians(degrees)) or now[2] < before[2] - 0.005)


def _pinches(case: SceneCase, states: np.ndarray) -> np.ndarray:
    """Whether both fingers of a hand touch an object, and are apart."""
    model = compile_scene(case.scene, Catalogue())
    data, hands = mujoco.MjData(model), ["left_", "right_"] if case.embodiment.hands > 1 else [""]
    fingers = [[model.joint(hand + side) for side in ("left", "right")] for hand in hands]
    objects = [model.body(f"object{index}").id for index in range(len(case.scene.objects))]
    flags = np.zeros((len(states), len(hands), len(objects)), bool)
    for frame, state in enumerate(states):
        mujoco.mj_setState(model, data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        pairs = {frozenset(each) for each in model.geom_bodyid[data.contact.geom].tolist()}
        for hand, joints in enumerate(fingers):
            if sum(data.qpos[each.qposadr[0]] for each in joints) > 0.003:
                bodies = [model.jnt_bodyid[each.id] for each in joints]
                flags[frame, hand] = [all({x, y} in pairs for x in bodies) for y in objects]
    return flags
