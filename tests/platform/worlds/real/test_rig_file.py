import making
import numpy as np
import pytest
from rigs import SHIPPED, rig_file

from rollyard import RollyardError
from rollyard.platform.core.geometry.camera import look_at, project
from rollyard.platform.core.task import task_of
from rollyard.platform.worlds.real.cases import on_rig
from rollyard.platform.worlds.real.rig_file import load_rig


def test_only_a_file_without_a_twin_line_is_a_real_rig(tmp_path):
    text = (SHIPPED / "bench.yaml").read_text()
    (tmp_path / "bare.yaml").write_text(f"{text}twin:\n")
    files = (SHIPPED / "bench.yaml", tmp_path / "bare.yaml", SHIPPED / "twin.yaml")
    assert [load_rig(each).env for each in files] == ["real:bench", "twin:bench", "twin:twin"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"000000000001"', "012345671234", "put the serial number in quotes"),
        ('"000000000001"', '"000000000002"', "two cameras have one serial"),
        ("  front:", "  side:", "needs a wrist and a front"),
        ("[0, 0, 0.15, 1,", "[0, 0, 150, 1,", "position in metres"),
        ("[0, 0, 0.15, 1, 0, 0, 0]", "[0, 0, 0.15, 180, 0, 180]", "quaternion w, x, y, z"),
        ("fovy: 1.3", "fovy: 74", "less than 2.5"),
        ("0.33, 0.45]", "0.33, -0.45]", "must be below workspace_high"),
        ("limits:", "limits:\n  max_sped: 1", "Did you mean 'max_speed'"),
        ("limits:", "limits:\n  max_force: .inf", "finite"),
    ],
)
def test_a_mistake_is_named(old, new, message, tmp_path):
    (tmp_path / "rig.yaml").write_text((SHIPPED / "twin.yaml").read_text().replace(old, new))
    with pytest.raises(RollyardError, match=message):
        load_rig(tmp_path / "rig.yaml")


def test_left_and_right_in_a_view_are_those_of_the_rigs_own_camera(tmp_path):
    rig = load_rig(rig_file(tmp_path))
    seen = rig.seen_as(("wrist", "front"), 32)
    behind = {"T_mount_camera": look_at((0, 0.1, 0.8), (0.53, 0, 0), (0, 0, 1))}
    camera = seen.cameras[1].model_copy(update=behind)
    seen = seen.model_copy(update={"cameras": (seen.cameras[0], camera)})

    checked = 0
    for drawn in making.cases(30, task=making.PLAIN | {"naming": {"relation": 1}}):
        case = on_rig(drawn, task_of(drawn), seen, rig.limits)
        if "front view" in (words := case.goals[0].instruction):
            places = np.array([(*each.position, 0) for each in case.scene.objects])
            columns = project(camera, places, None, 32)[:, 0]
            (other,) = (i for i, each in enumerate(case.scene.objects) if each.description in words)
            assert (columns[case.target] < columns[other]) == ("left of" in words)
            checked += 1
        assert (case.id, case.target) == (drawn.id, drawn.target)
    assert checked >= 3
