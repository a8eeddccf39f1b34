"""Every fenced block of README.md and docs/ is a test, and so is each of the last release's."""

import re
import shlex
import sys
import tomllib
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from string import Template
from threading import Thread

import msgpack
import numpy as np
import pytest
import yaml
import zarr
from chat_server import chat_server
from commands import Command
from doc_blocks import BLOCKS, PAGES, ROOT, in_language, is_followed_whole
from doc_reader import GIVEN, RATES, SMALL, NotRun, Reader
from format1.facts import unpack
from PIL import Image
from websockets.sync.server import serve

import rollyard

# How the blocks without a language begin. They are diagrams and formulas; label a new one `text`.
FIGURES = ("L = λT",)

# Each takes a quarter of a minute or more at any size.
SLOW = re.compile(
    r"(?m)^ *rollyard (train (?!.*--dry-run)|run |doctor)|^steps:|--paired|--suite study"
)
# Each takes a minute or two, and `tests/pipelines` takes the same steps.
LONG = re.compile(r"(?s)rollyard train world .*rollyard calibrate|recipes/small\.yaml")


def cases_in(*languages, where=lambda block: True):
    """A released block that today's docs still hold runs once."""
    own = (each for each in reversed(in_language(*languages)) if not is_followed_whole(each))
    blocks = {each.text: each for each in own if where(each)}
    return [pytest.param(x, id=str(x), marks=marks_of(x)) for x in reversed(blocks.values())]


def marks_of(block):
    kinds = ((pytest.mark.slow, SLOW), (pytest.mark.long, LONG))
    return [mark for mark, pattern in kinds if pattern.search(block.text)]


def commands_of(block):
    """Each command's words, and the variables that its page has set by then."""
    variables = {}
    for each in in_language("sh"):
        if each.page != block.page or each.line > block.line:
            continue
        for line in each.text.replace("\\\n", " ").splitlines():
            words = shlex.split(Template(line).safe_substitute(variables), comments=True)
            words = words[1:] if words[:1] == ["export"] else words
            while words and re.match(r"\w+=", words[0]):
                name, _, variables[name] = words.pop(0).partition("=")
            if words and each is block:
                yield words, dict(variables)


def is_rollyard(words):
    return Path(words[0]).name == "rollyard"


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    unpack(folder)
    (folder / "rates.csv").write_text(RATES)
    return folder


@pytest.fixture
def reader(block, fixtures, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    for each in (ROOT / "cluster", ROOT / "benchmarks", *ROOT.glob("examples/*.py")):
        Path(each.name).symlink_to(each)
    for each in BLOCKS:
        if each.page == block.page and each.file:
            Path(each.file).parent.mkdir(exist_ok=True)
            Path(each.file).write_text(each.text, "utf-8")
    return Reader(fixtures, monkeypatch, capfd)


def test_every_block_has_a_rule():
    fences = (re.findall(r"(?m)^[ >]*(?:```|~~~)", text) for text in PAGES.values())
    assert sum(map(len, fences)) == 2 * len(BLOCKS) > 0

    covered = in_language("sh", "python", "yaml", "json", "text")
    covered += [block for block in in_language("") if block.text.startswith(FIGURES)]
    assert [str(block) for block in BLOCKS if block not in covered] == []


@pytest.mark.parametrize("block", in_language("sh"), ids=str)
def test_a_shell_block_parses(block, reader, monkeypatch):
    reader.parses_only = True
    for words, variables in commands_of(block):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            check_command(words, reader)


def check_command(words, reader):
    match words:
        case [_, *arguments] if is_rollyard(words):
            with pytest.raises(NotRun):
                reader.type(*arguments)
            if arguments[0] == "submit":
                sent = arguments[arguments.index("--") + 1 :]
                check_command(sent if is_rollyard(sent) else ["rollyard", *sent], reader)
        case ["make", target]:
            assert re.search(rf"(?m)^{target}:", (ROOT / "Makefile").read_text())
        case ["pip", "install", package] if package.startswith("."):
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert {*re.findall(r"[\w-]+", package)} <= project["optional-dependencies"].keys()
        case ["ray", "start", *arguments]:
            from ray.scripts.scripts import start

            start.make_context("start", arguments)  # parses them, and starts nothing
        case _:
            pytest.fail(f"No rule covers `{shlex.join(words)}`. Add one to check_command.")


@pytest.mark.parametrize("block", cases_in("sh", where=lambda block: "rollyard " in block.text))
def test_a_shell_block_runs_at_a_small_size(block, local_ray, reader, record_property):
    served, unmade = {}, set()
    with ExitStack() as servers:
        for words, _ in commands_of(block):
            if not is_rollyard(words) or words[1] in ("submit", "status", "stop"):
                continue
            arguments = [served.get(word, word) for word in words[1:]]
            if arguments[0] == "serve":
                port = arguments[arguments.index("--port") + 1]
                served[f"ws://127.0.0.1:{port}"] = url = start_server(arguments, servers)
                reader.own_servers.append(url)
                continue
            if arguments[0] == "train" and not is_read_later(arguments, block):
                arguments.append("--dry-run")
            reader.parses_only = any(out in word for out in unmade for word in arguments)
            try:
                reader.type(*arguments)
            except NotRun:
                outs = {after for flag, after in pairwise(arguments) if flag == "--out"}
                unmade |= outs - GIVEN.keys()
                record_property("only parsed", shlex.join(words))


def is_read_later(arguments, block):
    """Even one step of training takes half a minute, so a checkpoint that nothing reads is only
    planned."""
    return block.text.count(arguments[arguments.index("--out") + 1]) > 1


def start_server(arguments, servers):
    """On a free port, in place of the example's."""
    command = Command(*arguments, "--host", "127.0.0.1", "--port", 0)
    servers.callback(command.finish)
    servers.callback(command.process.terminate)
    said = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in command.process.stderr)
    return next(filter(None, said))[0]


@pytest.mark.parametrize("block", cases_in("python"))
def test_a_python_block_runs(block, local_ray, reader):
    reader.is_given_what_it_reads(block.text)
    wrist, front = np.random.default_rng(0).integers(256, size=(2, 96, 96, 3), dtype=np.uint8)
    assumed = {"rollyard": rollyard, "wrist": wrist, "front": front, "action": np.zeros(1)}
    exec(compile(block.text, str(block), "exec"), assumed)


@pytest.mark.parametrize("block", cases_in("yaml", "json"))
def test_a_file_is_read_by_its_command(block, local_ray, reader):
    values = yaml.safe_load(block.text)
    rule = next((rule for key, rule in RULES.items() if key in values), None)
    assert rule, f"No rule covers a file with the keys {[*values]}. Add one to RULES."
    Path("example").write_text(block.text, "utf-8")
    rule(reader, values)


def read_scenes(reader, values):
    assert reader.result("collect --config example --out made")["episodes"]


def read_suite(reader, values):
    assert reader.result("evaluate --policy teacher --suite example --out made")["results"]


def read_recipe(reader, values):
    assert len(reader.result("run example --out made")["steps"]) == len(values["steps"])


def read_questions(reader, values):
    Image.new("RGB", (32, 32), "red").save(values.get("image", "unused.png"))
    made = reader.result("build data/episodes --questions example --out made")
    assert made["records"]["G"] == SMALL["build"]["general"]["train"] + 1


def read_import_mapping(reader, values):
    pose = np.tile([0.5, 0, 0.2, np.pi, 0, 0, 0.08], (12, 1))
    columns = {"pose": pose, "done": np.ones(12)}
    for camera in values["cameras"].values():
        columns[camera["key"]] = np.full((12, 32, 32, 3), 100, np.uint8)
    source = zarr.open_group("source.zarr", mode="w")
    source.create_array("meta/episode_ends", data=np.array([12]))
    for name, column in columns.items():
        source.create_array(f"data/{name}", data=column)

    assert reader.result("import source.zarr --mapping example --out made")["episodes"] == 1


def read_rig(reader, values):
    """A fragment goes into the shipped twin. The refusal comes once the whole file is accepted."""
    rig = yaml.safe_load(Path("cluster/rigs/twin.yaml").read_text()) | values
    Path("rig.yaml").write_text(yaml.safe_dump(rig))
    config = rollyard.EvaluateConfig(env="real:rig.yaml", policy="teacher", attended=True, out="r")
    with pytest.raises(rollyard.RollyardError, match="not been frozen"):
        reader.unwrapped["evaluate"](config)


def read_openpi_mapping(reader, values):
    requests = []

    def stand_still(connection):
        connection.send(msgpack.packb({}))
        for frame in connection:
            requests.append(msgpack.unpackb(frame))
            connection.send(msgpack.packb({"actions": [[0.0] * 7] * 8}))

    with serve(stand_still, "127.0.0.1", 0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        reader.own_servers.append(url := f"ws://127.0.0.1:{server.socket.getsockname()[1]}")
        made = reader.result(f"evaluate --policy {url}#example --image-size 32 --out made")
    assert made["results"][0]["outcomes"] == {"miss": 1}
    assert {*values["images"], *values["state"]} <= {*requests[0]}


def read_llm(reader, values):
    """Only its address is changed, to that of the test's own server."""
    with (
        chat_server(lambda body: '{"status": "complete"}') as (url, calls),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv(values.get("key_variable", "UNUSED"), "key")
        Path("example").write_text(Path("example").read_text().replace(values["url"], url))
        reader.own_servers.append("llm:example")
        reader.result("evaluate --policy llm:example --image-size 32 --out made")
    assert calls[0].body["model"] == values["model"]


def read_environment(reader, values):
    env = "gym:own_environment:Delivery-v0#example"
    made = reader.result(f"evaluate --policy own_environment:Courier --env {env} --out made")
    assert values["figures"].keys() <= made["results"][0]["figures"].keys()


# The first of these keys that a file has says what kind of file it is.
RULES = {
    "steps": read_recipe,
    "conditions": read_suite,
    "task": read_scenes,
    "question": read_questions,
    "twin": read_rig,
    "fps": read_import_mapping,
    "actions": read_openpi_mapping,
    "url": read_llm,
    "figures": read_environment,
}
