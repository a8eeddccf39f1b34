"""Every kind of file that users write, as they really save it and as they should not."""

import json
import re
from pathlib import Path

import pytest
from PIL import Image

from rollyard import CollectConfig, RollyardError
from rollyard.pipelines.cluster.recipe import Recipe
from rollyard.platform.records.questions.user_file import read_picture, read_questions
from rollyard.platform.rollout.suite import Suite
from rollyard.platform.storage.user_files import load_config
from rollyard.platform.worlds.real.rig_file import RigFile

ROOT = Path(__file__).parents[3]
FILES = {
    RigFile: ("cluster/rigs/twin.yaml", "cameras", "camras"),
    Suite: ("benchmarks/sys1_controls.yaml", "troubles", "Troubles"),
    Recipe: ("cluster/recipes/world.yaml", "steps", "step"),
}
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 30))
QUESTION = {"question": "Grün?", "candidates": ["yes", "no"], "answer": 0, "image": "to\\a.png"}


def on_windows(text, encoding):
    return text.replace("\n", "\r\n").encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FILES)
def test_a_file_from_windows_is_the_same_and_a_mistyped_key_is_named(kind, encoding, tmp_path):
    name, key, typo = FILES[kind]
    text, file = (ROOT / name).read_text(), tmp_path / "f.yaml"
    file.write_bytes(on_windows(text, encoding))
    assert load_config(kind, file) == load_config(kind, ROOT / name)

    file.write_bytes(on_windows(text.replace(f"{key}:", f"{typo}:"), encoding))
    with pytest.raises(RollyardError, match=f"'{typo}'.*Did you mean '{key}'"):
        load_config(kind, file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "limit for such a file is 1 MB"),
        ("task: " + "[" * 33 + "]" * 33, "nested more than 32"),
        ("task: " + "{a: " * 5000, "nested more than 32"),
        ("task: &a {task: *a}", "nested more than 32"),
        (LAUGHS, "more than 100,000 values"),
        ("seed: 1\nseed: 2", "'seed' again on line 2"),
        ("seed: 2026-13-45", "not valid UTF-8 YAML"),
        ("out: !!python/object/apply:os.mkdir [made]", "not valid UTF-8 YAML"),
    ],
    ids=lambda each: each[:16],
)
def test_yaml_past_a_limit_is_refused_and_runs_nothing(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "f.yaml").write_text(text)
    with pytest.raises(RollyardError, match=f"f.yaml.*{message}"):
        load_config(CollectConfig, file)
    assert [*tmp_path.iterdir()] == [file]


def test_a_twins_name_cannot_lead_out_of_its_folder():
    with pytest.raises(RollyardError, match="name: "):
        load_config(RigFile, ROOT / FILES[RigFile][0], {"name": "a/../../b"})


def test_questions_from_powershell_find_their_images(tmp_path):
    (tmp_path / "to").mkdir()
    Image.new("RGB", (8, 8), "red").save(tmp_path / "to/a.png")
    text = json.dumps(QUESTION, ensure_ascii=False) + "\n\n"
    (file := tmp_path / "q.jsonl").write_bytes(on_windows(text, "utf-16"))
    (found,) = read_questions(file)
    assert found.question == "Grün?" and (found.as_general(file, 8).picture == (255, 0, 0)).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps(QUESTION | {"anser": 1}), "Did you mean 'answer'"),
        (json.dumps(QUESTION | {"context": "x" * 10**6}), "longer than 1,000,000"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["key", "length", "depth"],
)
def test_a_question_past_a_limit_is_refused(line, message, tmp_path):
    (file := tmp_path / "q.jsonl").write_text(line)
    with pytest.raises(RollyardError, match=f"(?s)line 1.*{re.escape(message)}"):
        read_questions(file)


def test_postscript_is_no_image(tmp_path):
    Image.new("RGB", (8, 8)).save(file := tmp_path / "a.png", "EPS")
    with pytest.raises(RollyardError, match="cannot identify"):
        read_picture(file, 8)
