"""The whole twin: an arm behind RDK's calls, and cameras inside librealsense."""

import math
from dataclasses import dataclass
from threading import Lock

import mujoco
import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.scene import Rig
from rollyard.platform.rollout.case_list import any_case
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.lens import Lens
from rollyard.platform.worlds.real.rig_file import CameraSettings, RigFile
from rollyard.platform.worlds.real.take import TruthRow
from rollyard.platform.worlds.real.twin.cabinet import Cabinet
from rollyard.platform.worlds.real.twin.physics import ArmPhysics
from rollyard.platform.worlds.real.twin.rdk import rdk_of
from rollyard.platform.worlds.real.twin.software_camera import SoftwareCamera

_UNMOVED = 1e-4  # m and rad: a scene that has changed by less is not drawn again
_DRIFT = 0.002  # each camera's clock is this much faster than the last one's
_BUFFERED = 3  # frames that a camera still delivers after this process has stalled


@dataclass
class _FreeCamera:
    """As a real camera does, it takes frames on its own clock, in step with no other."""

    software: SoftwareCamera
    period: float  # s
    due: float  # on the clock's `now`
    scene: Simulation | None = None  # a model of its own, so that the physics never waits for it
    image: np.ndarray | None = None

    def exposures(self, now: float) -> list[float]:
        """The times of the frames that it has taken since it was last asked."""
        count = max(math.floor((now - self.due) / self.period) + 1, 0)
        self.due += count * self.period
        return [self.due - back * self.period for back in range(min(count, _BUFFERED), 0, -1)]

    def look(self, pose: np.ndarray) -> np.ndarray:
        scene = self.scene
        assert scene
        if self.image is None or np.abs(pose - scene.data.qpos).max() > _UNMOVED:
            scene.data.qpos[:] = pose
            mujoco.mj_kinematics(scene.model, scene.data)
            (square,) = renderer_of("osmesa").views(scene).values()
            self.image = _middle(square, self.software.lens)
        return self.image


class Twin:
    def __init__(self, rig: RigFile, clock: Clock) -> None:
        if any(each.calibration for each in rig.cameras.values()):
            raise RollyardError("A twin's lenses are ideal. Leave `calibration` out of its file.")
        self._rig, self._clock, self._filming = rig, clock, Lock()
        # They begin as far out of step as cameras can be, and drift through every other phase.
        self._cameras: dict[str, _FreeCamera] = {
            name: _FreeCamera(
                SoftwareCamera(each.serial, _ideal_lens(each), each.fps),
                period=1 / each.fps / (1 + index * _DRIFT),
                due=clock.now() + index / len(rig.cameras) / each.fps,
            )
            for index, (name, each) in enumerate(rig.cameras.items())
        }
        self.devices = [each.software.device for each in self._cameras.values()]
        self.problem: RollyardError | None = None  # why it cannot draw
        self._filmed = -math.inf

        case = any_case("twin")
        physics = self._build(case, Catalogue(), np.array(case.scene.start_joints))
        self.cabinet = Cabinet(rig, physics, clock)
        self.rdk = rdk_of(self.cabinet)

    def stage(self, case: SceneCase, catalogue: Catalogue, attempt: int) -> None:
        """Lay the case's objects out under the arm, which stays where it is."""
        assert self._rig.twin
        cabinet = self.cabinet
        with self._filming, cabinet.now() as physics:
            cabinet.replace(self._build(case, catalogue, physics.state.joints))
            cabinet.faults = [each for each in self._rig.twin.faults if each.attempt == attempt]
            cabinet.first_command = None
            cabinet.note("stage", attempt=attempt, case=case.id)
            # The views of an observation may be two frames old, and must show the new layout.
            shown = self._clock.now() + 2 / min(each.fps for each in self._rig.cameras.values())
        self._clock.wait_for(lambda: self._filmed > shown, self._rig.limits.lease_time / 2)

    def mend(self) -> None:
        """What a person does after a stop: plug everything in, and release the button."""
        with self.cabinet.now():
            self.cabinet.faults = []
            self.cabinet.connected, self.cabinet.estop = True, False
            self.cabinet.camera_frozen = False

    def witness(self) -> TruthRow:
        with self.cabinet.now() as physics:
            return physics.simulation.end_frame()

    def film(self) -> None:
        """Give each camera the frames that are due. Always call it from the same thread."""
        with self._filming:
            now, epoch = self._clock.now(), self._clock.epoch()
            for name, camera in self._cameras.items():
                times = camera.exposures(now)
                if not times or (self.cabinet.camera_frozen and name == "front"):
                    continue
                try:
                    # Only the newest is drawn, or a slow machine would fall ever further behind.
                    image = camera.look(self.cabinet.pose_at(times[-1]))
                except RollyardError as error:
                    self.problem, self._cameras = error, {}
                    return
                for time in times:
                    camera.software.send(image, epoch - (now - time))
            self._filmed = now

    def close(self) -> None:
        with self._filming:
            self._cameras = {}
        self.cabinet.note("disconnect")

    def _build(self, case: SceneCase, catalogue: Catalogue, joints: np.ndarray) -> ArmPhysics:
        def seen_by(rig: Rig) -> SceneCase:
            scene = case.scene.model_copy(update={"rig": rig, "start_joints": tuple(joints)})
            return case.model_copy(update={"scene": scene, "disturbances": ()})

        for name, camera in self._cameras.items():
            camera.scene = Simulation(seen_by(self._drawn_rig(name)), catalogue)
            camera.image = None
        whole = self._rig.seen_as(tuple(self._rig.cameras), case.scene.rig.image_size)
        return ArmPhysics(seen_by(whole), catalogue)

    def _drawn_rig(self, name: str) -> Rig:
        """The renderer draws squares, and the camera's image is the middle of one."""
        lens = self._cameras[name].software.lens
        size = max(lens.width, lens.height)
        rig = self._rig.seen_as((name,), size)
        camera = rig.cameras[0].model_copy(update={"fovy": 2 * math.atan(size / 2 / lens.fy)})
        return rig.model_copy(update={"cameras": (camera,)})


def _ideal_lens(camera: CameraSettings) -> Lens:
    width, height = camera.width, camera.height
    focal = min(width, height) / 2 / math.tan(camera.fovy / 2)
    return Lens(
        width=width, height=height, fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2
    )


def _middle(square: np.ndarray, lens: Lens) -> np.ndarray:
    top, left = (len(square) - lens.height) // 2, (len(square) - lens.width) // 2
    return square[top : top + lens.height, left : left + lens.width]
