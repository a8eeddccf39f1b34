"""Object folders as their publishers and exporters lay them out."""

import numpy as np
import pytest
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.scenes.objects.object_folder import read_folder

RED, GREEN = (255, 0, 0), (0, 255, 0)
SIDES = (0.03, 0.04, 0.05)


def box(sides=SIDES, centre=(0, 0, 0)):
    return trimesh.creation.box(sides).apply_translation(centre)


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        file.write_text(content)
    elif isinstance(content, tuple):
        Image.new("RGB", (8, 8), content).save(file)
    else:
        content.export(file)


def textured_obj(file, texture):
    lines = ["mtllib skin.mtl", "usemtl skin", "vt 0.2 0.2", "vt 0.8 0.2", "vt 0.5 0.8"]
    lines += ["v {} {} {}".format(*each) for each in box().vertices]
    lines += ["f {}/1 {}/2 {}/3".format(*each) for each in box().faces + 1]
    write(file, "\n".join(lines))
    write(file.with_name("skin.mtl"), f"newmtl skin\nmap_Kd {texture}\n")


def read(folder):
    warnings = []
    return {each.name: each for each in read_folder(folder, warnings.append)}, warnings


def sides(asset):
    return pytest.approx(np.ptp(asset.surface, axis=0), abs=5e-4)


def colours(asset):
    """Of the visible faces, at their middles."""
    found = set()
    for shape in (each for each in asset.shapes if each.visible):
        pixels = np.full((1, 3), 255)
        if shape.texture is not None:
            columns, rows = (shape.uv[shape.uv_faces].mean(axis=1) % 1).T
            height, width, _ = shape.texture.shape
            pixels = shape.texture[(rows * height).astype(int), (columns * width).astype(int)]
        found |= {tuple(each) for each in np.rint(pixels * shape.rgba[:3]).astype(int).tolist()}
    return found


@pytest.mark.parametrize("kind", ["ply", "off", "glb", "gltf", "dae", "obj", "stl"])
@pytest.mark.parametrize("up", ["y", "z"])
def test_a_carton_stands_in_each_format_with_either_axis_up(tmp_path, kind, up):
    tall = np.array([0.03, 0.12, 0.04] if up == "y" else [0.03, 0.04, 0.12])
    write(tmp_path / f"carton.{kind}", box(tall, (tall == 0.12) * 0.06))
    assert sides(read(tmp_path)[0]["carton"]) == [0.03, 0.04, 0.12]


def test_a_centred_mesh_stands_if_its_format_or_exporter_has_y_up_and_is_named_if_not(tmp_path):
    carton = box((0.03, 0.12, 0.04))
    write(tmp_path / "a.glb", carton)
    write(tmp_path / "b.obj", "# Blender 4.2.0\n" + carton.export(file_type="obj"))
    write(tmp_path / "c.obj", carton)
    assets, warnings = read(tmp_path)
    assert [round(2 * each.rest_height, 2) for each in assets.values()] == [0.12, 0.12, 0.04]
    assert any(each.startswith("c.obj: it is read with z up") for each in warnings)


@pytest.mark.parametrize("kind", ["ply", "glb", "textured.glb", "obj"])
def test_an_object_of_two_colours_keeps_both(tmp_path, kind):
    halves = [box(centre=(x, 0, 0)) for x in (-0.016, 0.016)]
    for half, colour in zip(halves, (RED, GREEN), strict=True):
        if kind == "ply":
            half.visual.vertex_colors = colour
        elif kind == "textured.glb":
            bumps = Image.new("RGB", (8, 8), (128, 128, 255))
            image = Image.new("RGB", (8, 8), colour)
            material = PBRMaterial(baseColorTexture=image, normalTexture=bumps)
            half.visual = TextureVisuals(np.full((8, 2), 0.5), material)
        elif kind == "glb":
            half.visual = TextureVisuals(material=PBRMaterial(baseColorFactor=(*colour, 255)))
        else:
            half.visual = TextureVisuals(material=SimpleMaterial(diffuse=colour, name=str(colour)))
    write(tmp_path / f"toy.{kind}", trimesh.Scene(halves))
    assert colours(read(tmp_path)[0]["toy"]) == {RED, GREEN}


@pytest.mark.parametrize(
    "reference", ["skin.png", "../textures/skin.png", r"C:\Me\SKIN.PNG", "-s 1 1 1 skin.png"]
)
def test_a_texture_is_found_in_the_objects_folder_and_never_in_anothers(tmp_path, reference):
    for name in ("apple", "pear"):
        textured_obj(tmp_path / name / "meshes/model.obj", reference)
    write(tmp_path / "apple/textures/skin.png", RED)
    assets, (warning,) = read(tmp_path)
    assert colours(assets["apple"]) == {RED} and RED not in colours(assets["pear"])
    assert warning.startswith("pear/") and "is missing" in warning


@pytest.mark.parametrize("given", [".", "Toy_Brick"])
def test_a_google_scan_has_its_folders_name_its_texture_and_a_real_mass(tmp_path, given):
    textured_obj(tmp_path / "Toy_Brick/meshes/model.obj", "texture.png")
    write(tmp_path / "Toy_Brick/materials/textures/texture.png", GREEN)
    mesh = "<geometry><mesh><uri>model://Toy_Brick/meshes/model.obj</uri></mesh></geometry>"
    link = f"<inertial><mass>6e-5</mass></inertial><visual>{mesh}</visual>"
    link += f"<collision>{mesh}</collision>"
    write(tmp_path / "Toy_Brick/model.sdf", f"<sdf><model><link>{link}</link></model></sdf>")
    (brick,) = read(tmp_path / given)[0].values()
    assert brick.name == "toy_brick" and colours(brick) == {GREEN} and brick.mass > 0.01


def test_each_ycb_download_is_one_textured_object_however_deep_it_lies(tmp_path):
    for name, colour in (("009_gelatin_box", RED), ("061_foam_brick", GREEN)):
        for scanner in ("google_16k", "poisson", "tsdf"):
            scan = tmp_path / "ycb" / name / scanner
            textured_obj(scan / "textured.obj", "texture_map.png")
            write(scan / "texture_map.png", colour)
            write(scan / "kinbody.xml", '<KinBody name="a"/>')
            for copy in ("nontextured.stl", "nontextured.ply", "textured.dae"):
                write(scan / copy, box())
    assets, warnings = read(tmp_path)
    found = {name: colours(each) for name, each in assets.items()}
    assert found == {"gelatin_box": {RED}, "foam_brick": {GREEN}} and not warnings


def test_a_urdf_has_its_links_poses_scales_colour_and_mass(tmp_path):
    write(tmp_path / "kit/meshes/head.stl", box((20, 60, 20)))
    write(tmp_path / "kit/package.xml", "<package/>")
    write(
        tmp_path / "kit/urdf/mallet.urdf",
        """<robot><material name="red"><color rgba="1 0 0 1"/></material>
        <link name="handle"><inertial><mass value="0.05"/></inertial><visual>
          <origin rpy="0 1.570796 0"/><geometry><cylinder radius="0.01" length="0.1"/></geometry>
          <material name="red"/></visual></link>
        <link name="head"><inertial><mass value="0.02"/></inertial><visual><material name="red"/>
          <geometry><mesh filename="package://kit/meshes/head.stl" scale=".001 .001 .001"/>
          </geometry></visual></link>
        <joint type="fixed"><parent link="handle"/><child link="head"/><origin xyz="0.06 0 0"/>
        </joint></robot>""",
    )
    assets, warnings = read(tmp_path / "kit")
    assert list(assets) == ["mallet"] and not warnings
    assert sides(assets["mallet"]) == [0.12, 0.06, 0.02] and colours(assets["mallet"]) == {RED}
    assert assets["mallet"].mass == pytest.approx(0.07)


def test_an_mjcf_file_may_include_another(tmp_path):
    write(tmp_path / "part.stl", box())
    write(tmp_path / "assets.xml", '<mujoco><asset><mesh file="part.stl"/></asset></mujoco>')
    body = '<worldbody><body><geom type="mesh" mesh="part"/></body></worldbody>'
    write(tmp_path / "soap.xml", f'<mujoco><include file="assets.xml"/>{body}</mujoco>')
    assets, warnings = read(tmp_path)
    assert list(assets) == ["soap"] and not warnings and sides(assets["soap"]) == SIDES


def test_a_linked_folder_is_read_once(tmp_path):
    write(tmp_path / "elsewhere/model.obj", box())
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/soap").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "mine/again").symlink_to(tmp_path / "mine")
    assert list(read(tmp_path / "mine")[0]) == ["soap"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("mug.fbx", "Kaydara", "Export it as"),
        ("mug/model.usdz", "PK", "Export it as"),
        ("mug.zip", "PK", "Unpack it"),
        ("mug.glb", "version https://git-lfs.github.com/spec/v1\n", "cannot be read"),
        ("mug.glb", box((30, 40, 50)), "millimetres"),
        ("mug.ply", trimesh.PointCloud(box().vertices), "point cloud"),
        ("mug_collision.obj", box(), "collision mesh"),
        ("mug.urdf", '<robot><joint type="revolute"/></robot>', "rigid"),
        ("mug.urdf", "<robot><link>", "not valid XML"),
        ("mug.urdf", "<robot><link><visual/></link></robot>", "bad value"),
        (
            "mug.sdf",
            "<sdf><model><link><visual><geometry><mesh><uri>gone.obj</uri></mesh></geometry>"
            "</visual></link></model></sdf>",
            "gone.obj is missing",
        ),
    ],
)
def test_an_object_that_is_not_used_is_named_with_the_cause(tmp_path, name, content, cause):
    write(tmp_path / name, content)
    with pytest.raises(RollyardError, match=f"{name}: .*{cause}"):
        read(tmp_path)
    write(tmp_path / "soap.obj", box())
    assets, (warning,) = read(tmp_path)
    assert list(assets) == ["soap"] and warning.startswith(name) and cause in warning


def test_a_mesh_beside_a_model_or_under_a_name_like_anothers_is_named(tmp_path):
    write(tmp_path / "set/cube.xml", '<mujoco><worldbody><geom size="0.02"/></worldbody></mujoco>')
    for name in ("set/soap.obj", "pair/mesh.obj", "pair/model.obj"):
        write(tmp_path / name, box())
    named = {each.partition(":")[0] for each in read(tmp_path)[1]}
    assert named == {"set/soap.obj", "pair/model.obj"}
