"""The sample is read a second time here, by TensorBoard's record reader and by hand."""

import io
import json
import shutil
import struct
import zlib

import google_crc32c
import numpy as np
import pytest
from exchanging import imported, in_process, told
from PIL import Image
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New
from tensorboard.summary.writer.record_writer import RecordWriter

from rollyard import ImportConfig, RollyardError, import_

SHARD = "made-train.tfrecord-00000-of-00001"


def varint(stream):
    number = shift = 0
    while (byte := stream.read(1)[0]) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def fields(message):
    """Of a protobuf message whose fields all have lengths."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        yield varint(stream) >> 3, stream.read(varint(stream))


def values_of(record):
    for _, entry in fields(dict(fields(record))[1]):
        ((kind, listed),) = fields(dict(fields(entry))[2])
        values = [each for _, each in fields(listed)]
        if kind == 2:
            values = np.frombuffer(values[0], "<f4").tolist()
        elif kind == 3:
            stream = io.BytesIO(values[0])
            values = [varint(stream) for byte in values[0] if byte < 128]
        yield dict(fields(entry))[1].decode().removeprefix("steps/"), values


def test_bridge_data_has_every_number_of_its_source(ycb, tmp_path, monkeypatch):
    folder = ycb.with_name("rlds")
    episodes, said = told(folder, tmp_path / "out", fps=5)
    assert [each.info.case.split for each in episodes] == ["train"] * 25 + ["dev"] * 25
    assert (episodes[0].info.credit, said.strip()) == ("bridge_dataset", "")

    # It computes checksums in Python, which takes seconds.
    monkeypatch.setattr(f"{PyRecordReader_New.__module__}.crc32c", google_crc32c.value)
    for index, episode in enumerate(episodes):
        if index % 25 == 0:
            reader = PyRecordReader_New(str(sorted(folder.rglob("*.tfrecord-*"))[index // 25]))
        reader.GetNext()
        found = dict(values_of(reader.record()))
        assert episode.info.case.goals[0].instruction == found["language_instruction"][0].decode()
        assert episode.measured.vector.ravel().tolist() == found["observation/state"]
        for key, values in found.items():
            if "/image_" in key:
                frames = [np.asarray(Image.open(io.BytesIO(each))) for each in values]
                np.testing.assert_array_equal(episode.views[key[-7:]].frames, frames)
            elif isinstance(values[0], bytes):
                assert episode.attachments[key] == values[0].decode()
            else:
                repeats = len(episode) if key.startswith("episode_metadata") else 1
                assert episode.channels[key].ravel().tolist() == values * repeats


def field(number, content):
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def tensor(dtype, *shape, encoding="none"):
    return {"tensor": {"dtype": dtype, "shape": {"dimensions": shape}, "encoding": encoding}}


@pytest.fixture
def made(tmp_path):
    """Three episodes of three steps, with a dictionary for an action, as RT-1 has."""
    steps = {
        "action": {"featuresDict": {"features": {"move": tensor("float64", 2, encoding="zlib")}}},
        "natural_language_instruction": tensor("string"),
        "picture": {"image": {"dtype": "uint8", "shape": {"dimensions": [-1, -1, 3]}}},
        "depth": {"image": {"dtype": "uint16", "shape": {"dimensions": [8, 8, 1]}}},
    }
    features = {
        "steps": {"sequence": {"feature": {"featuresDict": {"features": steps}}}},
        "success": tensor("bool"),
    }
    (root := tmp_path / "made").mkdir()
    (root / "features.json").write_text(json.dumps({"featuresDict": {"features": features}}))
    info = {"name": "made", "splits": [{"name": "train", "shardLengths": ["3"]}]}
    (root / "dataset_info.json").write_text(json.dumps(info))

    Image.new("RGB", (24, 16), (200, 30, 30)).save(picture := io.BytesIO(), "PNG")
    with (root / SHARD).open("wb") as stream:
        for index in range(3):
            moves = [zlib.compress(struct.pack("<2d", index, row / 3)) for row in range(3)]
            lists = {
                "steps/action/move": (1, moves),
                "steps/natural_language_instruction": (1, [b"go", b"", b"stop"]),
                "steps/picture": (1, [picture.getvalue()] * 3),
                "success": (3, [bytes([index % 2])]),
            }
            entries = (
                field(1, key.encode()) + field(2, field(kind, b"".join(field(1, x) for x in own)))
                for key, (kind, own) in lists.items()
            )
            RecordWriter(stream).write(field(1, b"".join(field(1, each) for each in entries)))
    return root


def test_a_held_out_copy_of_a_train_episode_is_reported(made, tmp_path, monkeypatch):
    monkeypatch.setattr("rollyard.pipelines.data.importing.fill", in_process)
    shutil.copy(made / SHARD, made / SHARD.replace("train", "val"))
    splits = [{"name": name, "shardLengths": [3]} for name in ("train", "val")]
    (made / "dataset_info.json").write_text(json.dumps({"name": "made", "splits": splits}))
    result = import_(ImportConfig(path=made, fps=10, out=tmp_path / "out"))
    assert "3 episodes of dev have the same numbers as one of train" in result.warnings[-1]


def test_packed_numbers_changing_words_and_success(made, tmp_path):
    episodes, said = told(shutil.make_archive(made, "zip", made), tmp_path / "out", fps=10)
    assert [each.info.outcome for each in episodes] == ["failed", "success", "failed"]
    assert episodes[2].executed.vector[1:].tolist() == [[2, 0], [2, 1 / 3]]
    goals = [(each.time, each.instruction) for each in episodes[0].info.case.goals]
    assert goals == [(0, "go"), (0.2, "stop")]
    assert (episodes[0].views["picture"].frames == (200, 30, 30)).all()
    assert "not imported: depth" in said


@pytest.mark.parametrize(
    ("file", "change", "said", "kept"),
    [
        (SHARD, lambda x: x[:-9], "cut short or damaged after 2 of its 3 episodes", 2),
        (SHARD, lambda x: x.replace(b"stop", b"stap", 1), "checksum does not match", 2),
        (SHARD, lambda x: x + x, "has 6 episodes, and dataset_info.json says 3", 0),
        ("dataset_info.json", lambda x: x.replace(b'"3"', b'"3", "1"'), "00002 is missing", 0),
        ("dataset_info.json", lambda x: x[:20], "dataset_info.json is cut short", 0),
        ("features.json", lambda x: x.replace(b"[2]", b"[3]"), "does not fit features.json", 0),
        ("features.json", lambda x: x.replace(b"steps", b"rows"), "describes no `steps`", 0),
    ],
)
def test_damage_is_named(made, tmp_path, file, change, said, kept):
    (made / file).write_bytes(change((made / file).read_bytes()))
    with pytest.raises(RollyardError, match=said):
        imported(made, tmp_path / "out", fps=10)
    if kept:
        assert len(imported(made, tmp_path / "out", fps=10, skip_bad=True)) == kept
