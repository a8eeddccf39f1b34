from itertools import combinations

import making
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from rollyard.platform.core.scene import Gripper
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.families import SPLITS, build_family, families_of
from rollyard.platform.scenes.objects.grasp import fits, grasp_width
from rollyard.platform.worlds.mujoco.simulation import Simulation

NAMES = [name for split in SPLITS for name in families_of(split)]


def test_seventy_families_split_forty_ten_twenty():
    assert [len(families_of(split)) for split in SPLITS] == [40, 10, 20]
    assert len(set(NAMES)) == 70


def test_no_family_is_a_rescaled_or_turned_copy_of_another():
    def cloud(points):
        return points / np.linalg.norm(points, axis=1).max()

    turns = Rotation.from_euler("z", np.arange(0, 360, 45)[:, None], degrees=True).as_matrix()

    def gap(first, second):
        """The worst distance between two surfaces, at the turn that suits them best."""
        there = trees[second].query(samples[first] @ turns)[0].max(axis=1)
        back = trees[first].query(samples[second] @ turns.swapaxes(1, 2))[0].max(axis=1)
        return np.maximum(there, back).min()

    clouds = {name: cloud(build_family(name).surface) for name in NAMES}
    clouds["copy"] = cloud(1.7 * build_family("hammer").surface @ turns[2])
    trees = {name: KDTree(points) for name, points in clouds.items()}
    samples = {name: points[:: len(points) // 100] for name, points in clouds.items()}

    assert gap("copy", "hammer") < 0.01
    assert min((gap(*pair), pair) for pair in combinations(NAMES, 2))[0] > 0.15


def test_every_family_fits_the_gripper_at_its_largest():
    assert all(fits(build_family(name), Gripper(), 1.15) for name in NAMES)


def test_grasp_widths_match_the_shapes():
    for name, width in {"cube": 0.042, "bar": 0.028, "ball": 0.046, "can": 0.044}.items():
        assert abs(grasp_width(build_family(name)) - width) < 0.001


def test_objects_left_alone_stay_where_they_were_put():
    for split in SPLITS:
        for case in making.cases(25, split=split, task=making.PLAIN):
            simulation = Simulation(case, Catalogue())
            for _ in range(10):
                simulation.advance(simulation.commanded)
            positions = simulation.truth().object_poses[..., :3]
            assert np.abs(positions - positions[0]).max() < 0.002, case.scene.objects
