"""Episodes an hour of `pick` under each renderer, and with none, on all of this machine.

Ray is already running and Warp's kernels are compiled. Each rate counts its workers' start. OpenGL
may be given fewer episodes, so that each renderer runs for about as long.

    python benchmarks/renderers.py --opengl egl --plain 5120 1920 --realistic 512 64
    python benchmarks/renderers.py --picture docs/images/renderers.webp
"""

import argparse
import json
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import rollyard
from rollyard.actors.rollout_worker import RolloutJob, RolloutWorker
from rollyard.actors.session import ray_session
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.store import Store
from rollyard.platform.worlds.mujoco.world import SimWorld

SIZES = {"plain": 96, "realistic": 224}
_COUNTS = "episodes, and those of OpenGL if they are fewer"


class BlindWorker(RolloutWorker):
    def _simulator(self) -> SimWorld:
        return SimWorld(self._catalogue, None)


class BlindJob(RolloutJob):
    def start(self) -> RolloutWorker:
        return BlindWorker(self, Catalogue())


def collected(look: str, renderer: str | None, episodes: int) -> tuple[float, list[str]]:
    """Episodes an hour, and the digest of each without its pixels."""
    blind = mock.patch("rollyard.pipelines.data.collect.RolloutJob", BlindJob)
    with tempfile.TemporaryDirectory() as name, nullcontext() if renderer else blind:
        settings = {"look": look, "image_size": SIZES[look], "renderer": renderer or "osmesa"}
        made = rollyard.collect(rollyard.CollectConfig(out=name, episodes=episodes, **settings))
        states = [each.state_digest for each in Store(Path(name)).entries]
    return 3600 * made.episodes / made.seconds, states


def compared(look: str, opengl: str, counts: list[int]) -> dict[str, object]:
    blind, (slow, one), (fast, other) = (
        collected(look, each, count)
        for each, count in ((None, counts[0]), (opengl, counts[-1]), ("warp", counts[0]))
    )
    return {
        "episodes_per_hour": {"none": round(blind[0]), opengl: round(slow), "warp": round(fast)},
        "warp_over_opengl": round(fast / slow, 2),
        "share_of_no_rendering": {
            "opengl": round(slow / blind[0], 3),
            "warp": round(fast / blind[0], 3),
        },
        "same_states": one == other[: len(one)],
    }


def picture(opengl: str, file: Path) -> dict[str, float]:
    """OpenGL's frames above Warp's. Gives their mean difference in each look, in grey levels."""

    def row(look: str, renderer: str) -> np.ndarray:
        with tempfile.TemporaryDirectory() as name:
            settings = {"look": look, "renderer": renderer, "task": ["place", "drawer", "handover"]}
            config = rollyard.CollectConfig(out=name, episodes=3, image_size=160, **settings)
            rollyard.collect(config)
            return np.hstack([x.views["front"].frames[40] for x in rollyard.EpisodeStore(name)])

    pairs = {look: [row(look, each) for each in (opengl, "warp")] for look in SIZES}
    Image.fromarray(np.hstack([np.vstack(x) for x in pairs.values()])).save(file, quality=85)
    return {k: round(np.abs(a.astype(int) - b).mean(), 2) for k, (a, b) in pairs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opengl", choices=("osmesa", "egl"), default="osmesa")
    parser.add_argument("--plain", type=int, nargs="*", default=[256], help=_COUNTS)
    parser.add_argument("--realistic", type=int, nargs="*", default=[8], help=_COUNTS)
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()

    with ray_session(None):
        if options.picture:
            print(json.dumps(picture(options.opengl, options.picture)))
            return
        collected("plain", "warp", 1)
        for look in SIZES:
            if counts := getattr(options, look):
                print(json.dumps({look: compared(look, options.opengl, counts)}), flush=True)


if __name__ == "__main__":
    main()
