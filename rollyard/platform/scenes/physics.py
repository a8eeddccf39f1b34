"""The solver settings and the table plane that every scene shares."""

import mujoco

from rollyard.platform.robots.arm_model import OBJECT_BIT, ROBOT_BIT

TIMESTEP = 0.005  # s


def add_physics(spec: mujoco.MjSpec) -> mujoco.MjsGeom:
    """Set the solver, and return the table's top: the plane z = 0."""
    spec.option.timestep = TIMESTEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # With pyramidal cones or a low impedance ratio, a held object creeps out of the fingers.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 10
    spec.option.tolerance = 1e-6
    spec.memory = 1 << 22

    return spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=(0.55, 0.5, 1),
        pos=(0.42, 0, 0),
        contype=0,
        conaffinity=OBJECT_BIT | ROBOT_BIT,
        friction=(0.3, 0.005, 0.0001),
    )
