import socket
from multiprocessing.connection import Connection, wait
from pathlib import Path
from threading import Event

import h5py
import making
import numpy as np
import policies_of_users
import psutil
import pytest
import xxhash
from safetensors.numpy import save_file

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.batcher import Batcher
from rollyard.platform.policies.isolated import Isolated
from rollyard.platform.policies.reply import Reply
from rollyard.platform.policies.user_class import PolicyClass

FOLDER = Path(policies_of_users.__file__).parent


def told(*words):
    cases = making.cases(len(words), task=making.PLAIN)
    return [
        case.model_copy(update={"goals": (case.goals[0].model_copy(update={"instruction": word}),)})
        for case, word in zip(cases, words, strict=True)
    ]


def isolated(name, outcome="miss"):
    return Isolated(
        PolicyClass(f"policies_of_users:{name}", FOLDER), 1.5 if outcome == "hung" else 120
    )


@pytest.mark.parametrize(
    ("name", "word", "outcome", "detail"),
    [
        ("Faulty", "hang", "hung", "no reply in 1.5 s"),
        ("Faulty", "spin", "hung", "no reply"),
        ("Faulty", "exit", "crashed", "status 3"),
        ("Stateless", "raise", "crashed", "KeyError('no such view') at "),
        ("Faulty", "nan", "malformed", "NaN"),
        ("Faulty", "shape", "malformed", "[H, 7]"),
        ("Faulty", "text", "malformed", "go left"),
    ],
)
def test_a_fault_fails_its_own_rollout_and_changes_no_other(name, word, outcome, detail):
    cases = told("fine", word, "fine", "fine")
    episodes = making.served(isolated(name, outcome), cases)
    assert [each.info.outcome for each in episodes] == ["miss", outcome, "miss", "miss"]
    assert detail in episodes[1].conduct.detail and len(episodes[1].info.rounds) == 2

    for index in (0, 2, 3):
        alone = making.run(cases[index], policies_of_users.Counting())
        np.testing.assert_array_equal(episodes[index].measured.tcp, alone.measured.tcp)


@pytest.mark.parametrize(
    ("word", "outcome", "detail"),
    [
        ("spin", "hung", "no reply in 1.5 s"),
        ("dawdle", "hung", "no reply in 1.5 s"),
        ("quit", "crashed", "its process ended with status 1"),
    ],
)
def test_a_fault_is_typed_the_same_however_late_the_caller_looks(
    word, outcome, detail, monkeypatch
):
    def held_up(pipe, timeout):
        assert wait([pipe], 120), "the policy's process neither answered nor ended"
        return True

    monkeypatch.setattr(Connection, "poll", held_up)
    (episode,) = making.served(isolated("Faulty", outcome), told(word))
    assert (episode.info.outcome, episode.conduct.detail) == (outcome, detail)
    assert len(episode.conduct.restarts) == (outcome == "crashed")


def test_a_reply_of_the_wrong_length_is_malformed():
    episodes = making.served(isolated("Silent"), told("a", "b"))
    assert [each.info.outcome for each in episodes] == ["malformed"] * 2


def test_a_process_killed_from_outside_is_not_the_policys_fault():
    earlier = set(psutil.Process().children())
    policy = isolated("Counting")
    (set(psutil.Process().children()) - earlier).pop().kill()
    (episode,) = making.served(policy, told("fine"))
    assert (episode.info.outcome, len(episode.conduct.restarts)) == ("miss", 1)


@pytest.mark.parametrize(
    ("name", "message"),
    [("Needy", "weights"), ("Nobody", "AttributeError"), ("Counting.x", "Attr")],
)
def test_a_class_that_cannot_be_made_stops_the_run_with_the_cause(name, message):
    with pytest.raises(RollyardError, match=message):
        isolated(name)


LOADERS = {
    "safetensors": 'import safetensors.numpy as s; s.load_file("w.safetensors")',
    "h5": 'import h5py; h5py.File("w.h5").close()',
    "npy": 'import numpy; self.w = numpy.memmap("w.npy")',
    "txt": 'import subprocess; subprocess.run(["cat", "w.txt"], capture_output=True)',
}


def loading(folder, made="pass", asked="pass", timeout=120):
    (folder / "helper.py").write_text("")
    (folder / "loads.py").write_text(
        f"import helper, rollyard\nclass P:\n  def __init__(self): {made}\n"
        f"  def decide(self, requests): {asked}; return [rollyard.Decision('observe')]"
    )
    return Isolated(PolicyClass("loads:P", folder), timeout)


def asked_once(policy):
    return policy.respond([Request("r", "", 0, None, 0)])[0]


def test_a_fingerprint_has_every_file_that_it_reads_however_and_whenever(tmp_path):
    save_file({"w": np.ones(2)}, tmp_path / "w.safetensors")
    h5py.File(tmp_path / "w.h5", "w").close()
    for name in ("w.npy", "w.txt", "unread.npy"):
        (tmp_path / name).write_text(name)
    made = "; ".join([LOADERS["h5"], LOADERS["npy"], LOADERS["txt"], 'open("log", "a")'])
    policy = loading(tmp_path, made, LOADERS["safetensors"])

    def on_disk(*names):
        return {name: xxhash.xxh3_128_hexdigest((tmp_path / name).read_bytes()) for name in names}

    early = on_disk("loads.py", "helper.py", "w.h5", "w.npy", "w.txt")
    assert (policy.fingerprint.files, policy.fingerprint.unknown) == (early, "")
    first = asked_once(policy).fingerprint
    assert first.files == early | on_disk("w.safetensors")

    (tmp_path / "w.txt").write_text("it keeps its own copy of this")
    assert asked_once(policy).fingerprint == first
    with (tmp_path / "w.npy").open("r+") as mapped:
        mapped.write("W")
    assert asked_once(policy).fingerprint.change_since(first) == "w.npy has changed"


def test_a_checkpoint_that_appears_later_or_a_server_that_it_calls_leaves_a_doubt(tmp_path):
    (tmp_path / "1.pt").write_text("1")
    policy = loading(tmp_path, asked='import glob; open(max(glob.glob("*.pt"))).close()')
    assert not asked_once(policy).fingerprint.doubt
    (tmp_path / "2.pt").write_text("2")
    assert "2.pt" in asked_once(policy).fingerprint.doubt

    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket; socket.create_connection({server.getsockname()})"
        assert "calls a server" in loading(tmp_path, call).fingerprint.unknown


def test_a_first_batch_may_take_its_time(tmp_path):
    assert asked_once(loading(tmp_path, asked="import time; time.sleep(1.5)", timeout=1)).decision


def test_requests_that_arrive_during_a_batch_share_the_next():
    busy, go_on, batches = Event(), Event(), []

    class Slow:
        def respond(self, requests):
            batches.append(list(requests))
            busy.set()
            go_on.wait()
            return [Reply(detail=each) for each in requests]

    batcher = Batcher(Slow(), largest=4)
    pending = [batcher.ask("a")]
    busy.wait()
    pending += [batcher.ask("bc"), batcher.ask("def")]
    go_on.set()
    assert ["".join(reply.detail for reply in each()) for each in pending] == ["a", "bc", "def"]
    assert batches == [["a"], [*"bcde"], ["f"]]
