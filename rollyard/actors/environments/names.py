"""From the text after `--env` to an Environment."""

from rollyard.actors.environments.environment import Environment, Simulator, UserWorld
from rollyard.actors.environments.gym import Gym
from rollyard.actors.environments.learned import Learned
from rollyard.models.card import checkpoint_folder
from rollyard.platform.core.episode import SIMULATOR
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.plugins import UserClass, names_a_class
from rollyard.platform.storage.location import Location
from rollyard.platform.worlds.gym.profile import GymProfile
from rollyard.platform.worlds.gym.spec import GymSpec, names_gym
from rollyard.platform.worlds.mujoco.render_backend import Backend


def environment_of(
    name: str,
    judge: Location | None = None,
    starts: Location | None = None,
    image_size: int | None = None,
    renderer: Backend = "osmesa",
) -> Environment:
    if name == SIMULATOR:
        return Simulator()
    if name.startswith("world:"):
        return Learned(checkpoint_folder(name.removeprefix("world:"), "world"), judge, starts)
    if renderer == "warp":
        raise RollyardError(
            f"Warp draws only Rollyard's own scenes, and not {name}. Give --renderer egl or osmesa."
        )
    if names_gym(name):
        return Gym(GymProfile.of(GymSpec.parse(name, image_size), renderer))
    if names_a_class(name):
        return UserWorld(UserClass(name))
    raise RollyardError(
        f"Unknown environment '{name}'. Give sim, world:DIR, real:RIG.yaml, gym:ID, "
        "module:Class, or a benchmark: metaworld:, libero:, robosuite:, aloha: or pusht."
    )
