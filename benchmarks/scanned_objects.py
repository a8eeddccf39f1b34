"""Splits a folder of the YCB objects, as MJCF, into those that Sys1 trains on and the rest.

    python benchmarks/scanned_objects.py YCB out/sys1/objects

Each one for training also comes in other proportions and colours, so that Sys1 learns to grasp
what it sees, and not two dozen shapes by heart.
"""

import argparse
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from PIL import Image

HELD_OUT = (
    *("baseball", "gelatin_box", "medium_clamp", "mustard_bottle"),
    *("peach", "spoon", "tomato_soup_can"),
)
_TOO_LARGE = ("hammer", "plate", "scissors", "spatula")  # for the table, beside other objects
_LONG = ("adjustable_wrench", "b_toy_airplane", "fork", "knife", "power_drill")
_COPIES = 5
# Few scans are grasped 4 to 14 cm above the table. So many more copies of these are.
_UPRIGHT = {"bleach_cleanser": 14, "c_cups": 5, "potted_meat_can": 5, "sugar_box": 4}
_SMALLEST, _LARGEST = (0.04, 0.04, 0.1), (0.095, 0.07, 0.22)


def write_copy(file: Path, out: Path, name: str, scale: np.ndarray, hue: int) -> None:
    shutil.copytree(file.with_suffix(""), out / name, copy_function=shutil.copyfile)
    (out / name).chmod(0o755)
    tree = ElementTree.parse(file)
    for each in tree.iter():
        if "file" in each.attrib:
            each.set("file", f"{name}/{Path(each.attrib['file']).name}")
        if each.tag == "mesh":
            each.set("scale", " ".join(map(str, scale)))
        elif each.tag == "geom":
            place = np.array(each.attrib["pos"].split(), float) * scale
            each.set("pos", " ".join(map(str, place)))
        elif each.tag == "inertial":
            each.set("mass", str(float(each.attrib["mass"]) * scale.prod()))
        elif each.tag == "texture" and hue:
            pixels = np.array(Image.open(texture := out / each.attrib["file"]).convert("HSV"))
            pixels[..., 0] += hue
            Image.fromarray(pixels, "HSV").convert("RGB").save(texture)
    tree.write(out / f"{name}.xml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    given, random = parser.parse_args(), np.random.default_rng(0)

    for file in sorted(given.source.glob("*.xml")):
        if file.stem in HELD_OUT:
            write_copy(file, given.out / "held-out", file.stem, np.ones(3), 0)
        elif file.stem not in _TOO_LARGE:
            write_copy(file, given.out / "train", file.stem, np.ones(3), 0)
            for copy in range(_COPIES):
                scale = random.uniform(0.65, 1.2, 3) * random.uniform(0.8, 1.1)
                if file.stem in _LONG:
                    scale = np.minimum(scale, 1) * (1, 1, random.uniform(1, 2.2))
                name, hue = f"{file.stem}_{copy}", int(random.integers(1, 256))
                write_copy(file, given.out / "train", name, scale, hue)
    for stem, copies in _UPRIGHT.items():
        size = trimesh.load_mesh(given.source / stem / "textured.obj").extents
        for copy in range(_COPIES, _COPIES + copies):
            scale, hue = random.uniform(_SMALLEST, _LARGEST) / size, int(random.integers(256))
            file = given.source / f"{stem}.xml"
            write_copy(file, given.out / "train", f"{stem}_{copy}", scale, hue)


if __name__ == "__main__":
    main()
