"""A rig whose scenes vary, and what changes beyond that."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from rollyard.platform.records.exposure import Exposure
from rollyard.platform.records.first_frames import Album, albums_for, is_unlike, sketch_of


def frame(seed, shift=0, light=1.0, still=False):
    """A shelf and a table's edge that stay, and three objects that lie anywhere."""
    picture, random = Image.new("RGB", (96, 96), (150, 130, 100)), np.random.default_rng(seed)
    draw = ImageDraw.Draw(picture)
    draw.rectangle((20 + shift, 0, 60 + shift, 30), (30, 30, 40))
    draw.line((shift, 90, 96 + shift, 50), (240, 240, 240), 5)
    for x, y in random.integers(20, 76, (0 if still else 3, 2)):
        draw.ellipse((x, y, x + 7, y + 7), tuple(random.integers(256, size=3).tolist()))
    return (np.asarray(picture) * light).astype(np.uint8)


def sketch(front):
    return sketch_of({"front": front, "wrist": frame(0, still=True)})


def album(seeds, task="sort", **change):
    return Album(task=task, cameras="rig").adding({x: sketch(frame(x, **change)) for x in seeds})


def share_unlike(albums, **change):
    return np.mean([is_unlike(albums, sketch(frame(x, **change))) for x in range(1000, 1200)])


def test_one_moved_camera_is_told_from_new_scenes_and_other_light():
    known = [album(range(64))]
    assert share_unlike(known) <= 0.05 and share_unlike(known, light=0.7) <= 0.05
    assert share_unlike(known, shift=12) >= 0.9


def test_a_scene_that_never_varies_survives_compression_but_not_a_move():
    known, file = [album(range(40), still=True)], io.BytesIO()
    Image.fromarray(frame(0, still=True)).save(file, "JPEG", quality=60)
    assert not is_unlike(known, sketch(np.asarray(Image.open(file))))
    assert is_unlike(known, sketch(frame(0, shift=4, still=True)))


def test_a_few_scenes_of_a_moved_camera_cover_it_and_alone_tell_nothing():
    usual, moved = album(range(64)), album(range(100, 112), shift=12)
    assert share_unlike(albums_for([usual, moved], "sort", "rig"), shift=12) <= 0.1
    assert not albums_for([moved], "sort", "rig") and not albums_for([usual], "sort", "other rig")


def test_a_case_is_held_to_its_own_task_where_that_is_known():
    albums = [album(range(40)), album(range(40), "wipe", shift=12)]
    assert albums_for(albums, "wipe", "rig") == albums[1:]
    assert albums_for(albums, "a second recording", "rig") == albums


@pytest.mark.parametrize("size", [7, 200])
def test_an_album_is_the_same_in_any_order_and_after_storing(size):
    sketches = {key: bytes([key % 251] * 144) for key in range(0, 3000, 10)}
    keys, found = np.random.default_rng(size).permutation([*sketches]).tolist(), album(())
    for start in range(0, len(keys), size):
        found = found.adding({key: sketches[key] for key in keys[start : start + size]})
    assert found.sketches == {key: sketches[key] for key in range(0, 1280, 10)}
    assert Exposure.from_parquet(Exposure(albums=(found,)).to_parquet()).albums == (found,)
