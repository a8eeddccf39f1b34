"""What several commands' configs share."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from rollyard.platform.core.config import Config, merge
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.policies.config import ServingConfig
from rollyard.platform.robots.sys0_config import Sys0Config
from rollyard.platform.storage.location import Location
from rollyard.platform.worlds.mujoco.render_backend import Backend, default_backend


class RayConfig(Config):
    """Where the work runs. Nothing here changes what is stored."""

    address: str | None = None
    """A running Ray cluster. By default, a private local one on loopback."""
    workers: PositiveInt | None = None
    """By default one for each core; in training, two on CPUs or one for each GPU."""


class Rendering(Config):
    renderer: Backend = Field(default_factory=default_backend)
    """osmesa is OpenGL in software, and egl on a GPU. warp draws whole batches on a GPU. By default
    what drew the store or the checkpoints' data; else osmesa, or egl if MUJOCO_GL says so."""


class Rollouts(RayConfig, Rendering, ServingConfig):
    workers: NonNegativeInt | None = None
    """By default one for each core, or none for a small job. With 0 all runs in this process, so
    that a debugger works."""
    objects: Location | None = None
    """A folder of meshes or MJCF, URDF or SDF models, in place of the built-in ones."""
    worlds: int = Field(16, ge=1, le=64)
    """Rollouts under way on each worker."""
    same_policy: bool = False
    """Reuse or add to the rollouts in --out, though a policy cannot be shown to be the same."""
    sys0: Sys0Config = Sys0Config()

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.workers == 0 and self.address:
            raise ValueError("--workers 0 runs in this process. Leave --address out.")
        return self


class WithPreset(Config):
    PRESETS: ClassVar[Mapping[Any, Mapping[str, Any]]]

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        defaults: dict[str, Any] = {}
        for name in str(values.get("preset", cls.model_fields["preset"].default)).split(","):
            if name.strip() not in cls.PRESETS:
                raise ValueError(unknown_name("preset", name, cls.PRESETS))
            defaults = merge(defaults, cls.PRESETS[name.strip()])
        return merge(defaults, values)


def require_unset(config: Config, names: Iterable[str], reason: str) -> None:
    for name in names:
        if getattr(config, name) != type(config).model_fields[name].default:
            raise RollyardError(f"{reason}. Leave --{name.replace('_', '-')} out.")


def require_image_size(config: Any, robot: Embodiment) -> None:
    """Some environments draw at a size of their own, whatever `--image-size` says."""
    if config.image_size not in {min(each.height, each.width) for each in robot.cameras}:
        require_unset(config, ["image_size"], f"{config.env} decides the size of its pictures")
