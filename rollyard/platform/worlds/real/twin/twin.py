"""The whole twin: an arm behind RDK's calls, and cameras inside librealsense."""

import math
from threading import Lock

import mujoco
import numpy as np

from rollyard.platform.core.case import Case, Rig
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.tasks.pick.sampler import CaseSampler
from rollyard.platform.tasks.pick.settings import SceneConfig
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.real.clock import Clock
from rollyard.platform.worlds.real.devices.lens import Lens
from rollyard.platform.worlds.real.rig_file import CameraSettings, RigFile
from rollyard.platform.worlds.real.take import TruthRow
from rollyard.platform.worlds.real.twin.cabinet import Cabinet
from rollyard.platform.worlds.real.twin.physics import ArmPhysics
from rollyard.platform.worlds.real.twin.rdk import rdk_of
from rollyard.platform.worlds.real.twin.software_camera import SoftwareCamera

_UNMOVED = 1e-4  # m and rad: a scene that has changed by less is not drawn again


class Twin:
    def __init__(self, rig: RigFile, clock: Clock) -> None:
        if any(each.calibration for each in rig.cameras.values()):
            raise RollyardError("A twin's lenses are ideal. Leave `calibration` out of its file.")
        self._rig, self._clock, self._filming = rig, clock, Lock()
        self._cameras = {
            name: SoftwareCamera(each.serial, _ideal_lens(each), each.fps)
            for name, each in rig.cameras.items()
        }
        self.devices = [each.device for each in self._cameras.values()]
        self._views: dict[str, np.ndarray] = {}
        self.problem: RollyardError | None = None  # why it cannot draw
        self._period, self._filmed = 1 / max(each.fps for each in rig.cameras.values()), -math.inf

        case = CaseSampler(SceneConfig(), Catalogue(), "twin", "").case(0)
        physics = self._build(case, Catalogue(), np.array(case.scene.start_joints))
        self.cabinet = Cabinet(rig, physics, clock)
        self.rdk = rdk_of(self.cabinet)

    def stage(self, case: Case, catalogue: Catalogue, attempt: int) -> None:
        """Lay the case's objects out under the arm, which stays where it is."""
        assert self._rig.twin
        cabinet = self.cabinet
        with self._filming, cabinet.now() as physics:
            cabinet.physics = self._build(case, catalogue, physics.state.joints)
            cabinet.faults = [each for each in self._rig.twin.faults if each.attempt == attempt]
            cabinet.first_command = None
            cabinet.note("stage", attempt=attempt, case=case.id)
            staged = self._clock.now()
        self._clock.wait_for(lambda: self._filmed > staged, self._rig.limits.lease_time / 2)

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
        """Give each camera a frame, if one is due. Always call it from the same thread."""
        with self._filming:
            now = self._clock.now()
            if not self._cameras or now < self._filmed + 0.75 * self._period:
                return
            with self.cabinet.now() as physics:
                pose, time = physics.simulation.data.qpos.copy(), self._clock.epoch()

            if not self._views or np.abs(pose - self._drawn.data.qpos).max() > _UNMOVED:
                self._drawn.data.qpos[:] = pose
                mujoco.mj_kinematics(self._drawn.model, self._drawn.data)
                try:
                    self._views = renderer_of("osmesa").views(self._drawn)
                except RollyardError as error:
                    self.problem, self._cameras = error, {}
            for name, camera in self._cameras.items():
                if not (self.cabinet.camera_frozen and name == "front"):
                    camera.send(_middle(self._views[name], camera.lens), time)
            self._filmed = now

    def close(self) -> None:
        with self._filming:
            self._cameras = {}
        self.cabinet.note("disconnect")

    def _build(self, case: Case, catalogue: Catalogue, joints: np.ndarray) -> ArmPhysics:
        changes = {"rig": self._drawn_rig(), "start_joints": tuple(joints)}
        case = case.model_copy(
            update={"scene": case.scene.model_copy(update=changes), "troubles": ()}
        )
        # The drawing has a model of its own, so that the physics never waits for it.
        self._drawn = Simulation(case, catalogue)
        self._views = {}
        return ArmPhysics(case, catalogue)

    def _drawn_rig(self) -> Rig:
        """The renderer draws squares, and each camera's image is the middle of one."""
        lenses = [each.lens for each in self._cameras.values()]
        size = max(max(each.width, each.height) for each in lenses)
        rig = self._rig.seen_as(tuple(self._cameras), size)
        cameras = tuple(
            camera.model_copy(update={"fovy": 2 * math.atan(size / 2 / lens.fy)})
            for camera, lens in zip(rig.cameras, lenses, strict=True)
        )
        return rig.model_copy(update={"cameras": cameras})


def _ideal_lens(camera: CameraSettings) -> Lens:
    width, height = camera.width, camera.height
    focal = min(width, height) / 2 / math.tan(camera.fovy / 2)
    return Lens(
        width=width, height=height, fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2
    )


def _middle(square: np.ndarray, lens: Lens) -> np.ndarray:
    top, left = (len(square) - lens.height) // 2, (len(square) - lens.width) // 2
    return square[top : top + lens.height, left : left + lens.width]
