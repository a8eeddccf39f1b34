"""What the realistic look costs beside the plain one, and whether its memory stays flat.

python benchmarks/looks.py [--renderer egl] [--picture docs/images/looks.webp]
"""

import argparse
import json
import os
import time
from collections.abc import Sequence

import numpy as np
import psutil
from PIL import Image

from rollyard.platform.worlds.mujoco.render_backend import gl_variables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renderer", choices=("osmesa", "egl"), default="osmesa")
    parser.add_argument("--episodes", type=int, default=2)
    parser.add_argument("--resets", type=int, default=300)
    parser.add_argument("--picture")
    options = parser.parse_args()
    os.environ.update(gl_variables(options.renderer))  # before MuJoCo is loaded

    from rollyard.platform.core.world import Teacher
    from rollyard.platform.rollout.case_list import CaseList
    from rollyard.platform.rollout.loop import roll_out_one
    from rollyard.platform.scenes.objects.catalogue import Catalogue
    from rollyard.platform.scenes.settings import SceneConfig
    from rollyard.platform.worlds.mujoco.renderer import renderer_of
    from rollyard.platform.worlds.mujoco.world import SimWorld

    world = SimWorld(catalogue := Catalogue(), renderer_of(options.renderer))

    def cases(count: int, **scene: object) -> Sequence:
        return CaseList((SceneConfig(**scene),), "collect").cases(catalogue, range(count))

    if options.picture:
        shown = [*cases(1, image_size=224), *cases(3, image_size=224, look="realistic")]
        shown += cases(2, image_size=224, look="realistic", split="test")
        views = [world.reset({0: case})[0].views for case in shown]
        sheet = np.hstack([np.vstack([each["front"], each["wrist"]]) for each in views])
        Image.fromarray(sheet).save(options.picture, quality=80)
        return

    # Software draws on this thread, so its CPU time holds however busy the machine is.
    clock = time.process_time if options.renderer == "osmesa" else time.perf_counter
    result: dict[str, object] = {}
    for size in (96, 224, 448):
        seconds = {}
        for look in ("plain", "realistic"):
            chosen = cases(options.episodes, image_size=size, look=look)
            world.reset({0: chosen[0]})
            began = clock()
            for case in chosen:
                roll_out_one(Teacher(world), "teacher", world, case)
            seconds[look] = round((clock() - began) / len(chosen), 3)
        ratio = seconds["realistic"] / seconds["plain"]
        result[f"{size} px"] = {"seconds_an_episode": seconds, "ratio": round(ratio, 1)}

    for index, case in enumerate(cases(options.resets, look="realistic"), 1):
        world.reset({0: case})
        if index % 100 == 0:
            result[f"MiB after {index} resets"] = psutil.Process().memory_info().rss >> 20
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
