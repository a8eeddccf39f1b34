import json
import resource
import shutil
import signal
from dataclasses import replace

import making
import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr

from rollyard.pipelines.parts_job import divide
from rollyard.platform.core.errors import DamageError, RollyardError
from rollyard.platform.storage.episodes import EpisodeStore, episodes_per_part, pack_episodes
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part
from rollyard.platform.storage.store import Store


@pytest.fixture
def copy(store, tmp_path):
    return shutil.copytree(store.root, tmp_path / "copy")


def test_episodes_come_back_whole(store, episodes):
    assert len({each.truth.held.shape[1] for each in episodes}) > 1
    for loaded, written in zip(EpisodeStore(store.root), episodes, strict=True):
        assert loaded.info == written.info
        np.testing.assert_array_equal(loaded.truth.object_poses, written.truth.object_poses)
        np.testing.assert_array_equal(loaded.views["front"].frames, written.views["front"].frames)
        assert pack_episodes([loaded]).entries == pack_episodes([written]).entries


def test_plain_zarr_and_pyarrow_open_a_part(store, episodes):
    commit = json.loads(min((store.root / "parts").glob("*.json")).read_text())
    folder = store.root / "parts" / commit["folder"]
    row = pq.read_table(folder / "episodes.parquet").to_pylist()[3]
    start, length, *_ = json.loads(row["extents"])["view.wrist"]

    frames = zarr.open_group(folder, mode="r")["view.wrist"]
    assert frames.metadata.zarr_format == 3 and frames.shards
    np.testing.assert_array_equal(frames[start : start + length], episodes[3].views["wrist"].frames)


def test_the_digest_ignores_order_and_parts_but_not_one_pixel(store, episodes, tmp_path):
    assert making.store_of(tmp_path / "a", episodes[::-1]).digest == store.digest

    view = replace(episodes[0].views["wrist"], frames=episodes[0].views["wrist"].frames.copy())
    view.frames[5, 0, 0, 0] ^= 1
    touched = replace(episodes[0], views={**episodes[0].views, "wrist": view})
    other = making.store_of(tmp_path / "b", [touched, *episodes[1:]])
    assert other.digest != store.digest and other.state_digest == store.state_digest


def test_a_thousand_episodes_take_under_a_thousand_files(store):
    files = max(len(commit.files) for commit in store.commits) + 1
    for workers in (1, 2, 16):
        assert files * len(divide([range(1000)], workers, episodes_per_part(2 * 96**2))) < 1000


@pytest.mark.parametrize(
    "pattern", ["*/view.wrist/c*", "*/measured.tcp/c*", "*/episodes.parquet", "*.json"]
)
@pytest.mark.parametrize("harm", ["missing", "altered"])
def test_damage_is_named_and_never_read_as_data(copy, pattern, harm):
    assert Store(copy).problems() == []
    file = min((copy / "parts").glob(pattern))
    if harm == "missing":
        file.unlink()
    else:
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)

    assert Store(copy).problems() == [f"{file} is {harm}"]
    with pytest.raises(DamageError, match=file.name):
        EpisodeStore(copy)[0]


def test_an_uncommitted_part_is_invisible_and_swept_away(copy, episodes):
    stray = write_part(copy, range(32, 33), pack_episodes(episodes[:1]))
    assert len(EpisodeStore(copy)) == 32
    with open_output(copy, making.manifest(copy)) as output:
        assert output.missing(34) == [range(32, 34)]
    assert not (copy / "parts" / stray.folder).exists()


def test_a_write_that_runs_out_of_room_says_so_and_loses_nothing(copy, store, episodes):
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(RollyardError, match="Free some space"):
            write_part(copy, range(32, 40), pack_episodes(episodes[:8]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert Store(copy).problems() == [] and Store(copy).digest == store.digest


def test_other_settings_are_refused_by_name(copy):
    with (
        pytest.raises(RollyardError, match=r"task\.noise was 0\.0, and is now 0\.01"),
        open_output(copy, making.manifest(copy, task={"noise": 0.01})),
    ):
        pass


def test_a_store_never_shrinks_and_has_one_writer(copy):
    with open_output(copy, making.manifest(copy, workers=3)) as output:
        with pytest.raises(RollyardError, match="Ask for 32 or more"):
            output.missing(10)
        with (
            pytest.raises(RollyardError, match="Another command"),
            open_output(copy, making.manifest(copy)),
        ):
            pass


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("")
    with (
        pytest.raises(RollyardError, match="holds other files"),
        open_output(tmp_path, making.manifest(tmp_path)),
    ):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(RollyardError, match="Upgrade"):
        Store(copy)
