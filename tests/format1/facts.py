"""What a user can read from each fixture, through the public interface alone.

`expected.json` holds these facts as the release of format 1 read them. Content digests are left
out, since a later release may compute them in another way.
"""

import csv
import hashlib
import tarfile
import tempfile
from operator import attrgetter
from pathlib import Path

import numpy as np

import rollyard

IMPORTS = ("import-vectors", "import-blind", "import-arm", "import-robomimic")
STORES = ("episodes", "episodes-varied", "episodes-objects", "failures", *IMPORTS)
RUNS = ("run-sim", "run-world", "run-starts", "run-rig")
SHARDS = ("shards", "shards-vectors", "shards-arm", "shards-robomimic")
CHECKPOINTS = ("sys1", "world", "world-imported", "judge")
FINISHED = (*STORES, *RUNS, *SHARDS, *CHECKPOINTS, "calibration")
NAMES = (*FINISHED, "unfinished", "run-rig-unjudged")

_TRACKS = {
    "measured": ("joints", "tcp", "gripper", "vector"),
    "executed": ("joints", "tcp", "gripper", "via", "vector"),
    "requested": ("times", "tcp", "gripper"),
    "truth": ("object_poses", "held", "integration_state"),
}
_INFO = ("id", "origin", "policy", "outcome", "case.id", "case.split")


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("fixtures.tar.xz")) as archive:
        archive.extractall(folder, filter="data")


def facts_of(path):
    inspected = rollyard.inspect(rollyard.InspectConfig(path=path))
    facts = {"inspect": inspected.model_dump(mode="json", exclude={"digest", "state_digest"})}
    if path.name in (*STORES, *RUNS, "unfinished"):
        facts["episodes"] = episodes_of(path)
    if path.name.startswith("run-rig"):
        facts["attempts"] = episodes_of(path / "attempts")
    if path.name in RUNS:
        facts["scores"] = scores_of(path)
    if path.name in SHARDS:
        facts["records"] = records_of(path)
    if path.name == "sys1":
        facts["reply"] = reply_of(path)
    return facts


def fingerprint(array):
    """Its type, its shape and a checksum of its values."""
    array = np.asarray(array)
    checksum = hashlib.sha256(array.tobytes()).hexdigest()[:12]
    return f"{array.dtype}{list(array.shape)} {checksum}" if array.size else str(list(array.shape))


def episodes_of(path):
    return [_episode(each) for each in rollyard.EpisodeStore(path)]


def _episode(episode):
    info, case = episode.info, episode.info.case
    facts = {name: str(attrgetter(name)(info)) for name in _INFO}
    facts |= {
        "instructions": [each.instruction for each in case.goals],
        "keep_out": any(getattr(each, "keep_out", None) for each in case.goals),
        "troubles": [each.kind for each in case.disturbances],
        "objects": [each.asset for each in case.scene.objects] if hasattr(case, "scene") else [],
        "events": [f"{each.kind} {each.frame}" for each in info.events],
        "rounds": len(info.rounds),
    }
    if change := info.perturbation:
        facts["perturbation"] = {"source": change.source, "family": change.family}
    if source := info.imported:
        facts["imported"] = {"source": source.source, "licence": source.licence}

    # By their names in docs/formats.md.
    arrays = {"time": episode.times, "reference": episode.reference}
    for name, view in episode.views.items():
        arrays |= {f"view.{name}": view.frames, f"view_time.{name}": view.times}
    for name, fields in _TRACKS.items():
        if track := getattr(episode, name):
            arrays |= {f"{name}.{field}": getattr(track, field) for field in fields}
    arrays |= {f"channel.{name}": each for name, each in episode.channels.items()}
    for name, text in episode.attachments.items():
        arrays[f"attachment.{name}"] = np.frombuffer(text.encode(), np.uint8)
    return facts | {"arrays": {k: fingerprint(v) for k, v in arrays.items() if v is not None}}


def scores_of(run):
    with tempfile.TemporaryDirectory() as folder:
        rollyard.report(rollyard.ReportConfig(paths=[run], out=f"{folder}/report.html", videos=0))
        with Path(folder, "report-scores.csv").open(encoding="utf-8-sig", newline="") as file:
            return [
                {name: row[name] for name in ("env", "policy", "task")}
                | {
                    name: float(row[name]) if row[name] else None
                    for name in ("successes", "trials", "rate", "low", "high")
                }
                for row in csv.DictReader(file)
            ]


def records_of(path):
    """For each kind and split, a count, and a fingerprint of each key over all of its items."""
    found = {}
    for kind in ("T", "B", "G", "clips"):
        for split in ("train", "dev", "test"):
            records, columns = rollyard.ShardDataset(path, kind=kind, split=split), {}
            for index in range(len(records)):
                item = records[index]
                item |= {f"view.{name}": each for name, each in item.pop("views", {}).items()}
                for name, value in item.items():
                    columns.setdefault(name, []).append(value)
            found[f"{kind} {split}"] = {"count": len(records)} | {
                name: _column(values) for name, values in sorted(columns.items())
            }
    return found


def _column(values):
    if hasattr(values[0], "shape"):
        return fingerprint(np.stack(values))
    if isinstance(values[0], float):
        return sum(values)
    return hashlib.sha256("\n".join(map(str, values)).encode()).hexdigest()[:12]


def reply_of(checkpoint):
    ramp = (np.arange(32 * 32 * 3).reshape(32, 32, 3) * 7 % 256).astype(np.uint8)
    request = rollyard.Sys1Request(
        context=[
            rollyard.TextBlock("Pick up the red cube."),
            rollyard.ImageBlock(ramp, "wrist"),
            rollyard.ImageBlock(255 - ramp, "front"),
            rollyard.StateBlock(tcp=(0.5, 0, 0.24, 0, 1, 0, 0), gripper=0.1, commanded_gripper=0.1),
        ],
        questions=[rollyard.Question("Is the target held now?", ["yes", "no"])],
    )
    reply = rollyard.Sys1.load(checkpoint).decide(request)
    return {
        "status": str(reply.status),
        "phase": str(reply.phase),
        "answer": reply.answers[0].candidate,
        "probabilities": reply.answers[0].probabilities.astype(float).round(6).tolist(),
        "trajectory": reply.trajectory[0, 0].astype(float).round(6).tolist(),
    }
