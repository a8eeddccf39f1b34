import shutil

import making
import numpy as np
import pytest
import trimesh

from rollyard.pipelines.data.scene_inputs import prepare_scenes
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.scenes.objects.asset import Asset
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.grasp import grasp_width
from rollyard.platform.scenes.objects.object_folder import read_folder
from rollyard.platform.scenes.settings import SceneConfig

CASES = CaseList((SceneConfig(),), "collect")
BLOCK = trimesh.creation.box((0.03, 0.08, 0.04))
MJCF = '<mujoco><asset><mesh name="m" file="{}" {}/></asset><worldbody><body><freejoint/><geom type="mesh" mesh="m"/></body></worldbody></mujoco>'  # noqa: E501


def test_the_teacher_picks_the_ycb_objects_that_fit_and_never_the_ball(ycb):
    (warning,) = prepare_scenes(CASES, ycb).warnings
    assert warning.startswith("mini_soccer_ball") and "too wide" in warning

    catalogue = Catalogue(read_folder(ycb))
    cases = making.cases(40, catalogue)
    targets = {case.scene.objects[goal.target].asset for case in cases for goal in case.goals}
    assert targets == {"banana", "foam_brick", "lemon", "rubiks_cube", "strawberry"}
    assert any(each.asset == "mini_soccer_ball" for case in cases for each in case.scene.objects)
    assert sum(making.run(case, catalogue=catalogue).info.success for case in cases) >= 38


def test_a_scan_without_its_mjcf_is_named_for_its_folder_and_keeps_its_texture(ycb, tmp_path):
    shutil.copytree(ycb / "lemon", tmp_path / "014_Lemon", copy_function=shutil.copyfile)
    (tmp_path / "014_Lemon").chmod(0o755)
    (lemon,) = read_folder(tmp_path)
    assert lemon.name == "lemon" and lemon.shapes[0].texture is not None


@pytest.mark.parametrize(
    ("name", "kind"), [("block.obj", "obj"), ("block.stl", "stl"), ("BLOCK.STL", "stl_ascii")]
)
def test_a_mesh_file_gives_a_graspable_object_of_its_true_size(tmp_path, name, kind):
    BLOCK.copy().apply_translation((0.2, -0.1, 0.3)).export(tmp_path / name, kind)
    (tmp_path / f"._{name}").write_bytes(b"\0")
    (tmp_path / "README.txt").write_text("not an object")
    (asset,) = read_folder(tmp_path)

    assert asset.name == "block"
    assert grasp_width(asset) == pytest.approx(0.03, abs=5e-4)
    assert asset.rest_height == pytest.approx(0.02, abs=5e-4)
    catalogue = Catalogue([asset])
    assert all(
        making.run(case, catalogue=catalogue).info.success for case in making.cases(3, catalogue)
    )


def test_mjcf_from_windows_with_a_scaled_mesh_loads_once(tmp_path):
    BLOCK.copy().apply_scale(1000).export(tmp_path / "part.stl")
    text = MJCF.format("part.stl", 'scale="0.001 0.001 0.001"').replace("><", ">\r\n<")
    (tmp_path / "My Block.XML").write_text(text, encoding="utf-8-sig")
    (asset,) = read_folder(tmp_path)
    assert asset.name == "my_block" and grasp_width(asset) == pytest.approx(0.03, abs=5e-4)


def test_a_stored_asset_is_the_same_asset(tmp_path):
    BLOCK.export(tmp_path / "block.obj")
    (asset,) = read_folder(tmp_path)
    loaded = Asset.from_npz("block", asset.to_npz())
    np.testing.assert_array_equal(loaded.surface, asset.surface)
    assert loaded.to_npz() == asset.to_npz()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("big.obj", BLOCK.copy().apply_scale(1000).export(file_type="obj"), "millimetres"),
        (
            "big.xml",
            '<mujoco><worldbody><geom type="box" size="20 20 20"/></worldbody></mujoco>',
            "millimetres",
        ),
        ("lost.xml", MJCF.format("meshes/gone.stl", ""), "mesh meshes/gone.stl is missing"),
        ("broken.xml", "<mujoco><worldbody>", "not valid MJCF"),
        ("empty.xml", "<mujoco/>", "no solid geom"),
        ("pointer.obj", "version https://git-lfs.github.com/spec/v1\n", "no triangles"),
        ("flat.obj", "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv .1 .1 0\nf 1 2 3\nf 2 4 3\n", "flat"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, cause):
    BLOCK.export(tmp_path / "good.stl")
    (tmp_path / name).write_text(content)
    with pytest.raises(RollyardError, match=f"{name}: .*{cause}"):
        read_folder(tmp_path)


def test_a_folder_with_nothing_graspable_is_refused(tmp_path):
    with pytest.raises(RollyardError, match="holds no objects"):
        read_folder(tmp_path)
    trimesh.creation.box((0.12, 0.12, 0.12)).export(tmp_path / "crate.stl")
    with pytest.raises(RollyardError, match=r"can be grasped.*crate is 120 mm wide"):
        prepare_scenes(CASES, tmp_path)
