"""What is drawn in place of a simulation in the realistic look. Its physics never sees this."""

import mujoco

from rollyard.platform.core.scene import Scene
from rollyard.platform.scenes.looks.model import SURFACES, compile_dressed
from rollyard.platform.scenes.objects.catalogue import Catalogue


class StandIn:
    def __init__(self, scene: Scene, catalogue: Catalogue) -> None:
        self.model = compile_dressed(scene, catalogue)
        self.data = mujoco.MjData(self.model)

    def follow(self, simulated: mujoco.MjData) -> None:
        data = self.data
        data.qpos, data.mocap_pos = simulated.qpos, simulated.mocap_pos
        data.mocap_quat = simulated.mocap_quat
        mujoco.mj_kinematics(self.model, data)

    def spare_planes(self, scene: mujoco.MjvScene) -> None:
        """Decor casts no shadow. A table's own would only speckle it, and take time."""
        for geom in scene.geoms[: self.model.body_geomnum[0]]:
            if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR

    def upload_surfaces(self, context: mujoco.MjrContext) -> None:
        """Into a context that another scene has used."""
        for name in SURFACES:
            mujoco.mjr_uploadTexture(self.model, context, self.model.texture(name).id)
