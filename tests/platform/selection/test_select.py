import json
from dataclasses import replace

import making
import numpy as np
import pytest
import trimesh
from exchanging import built, selected

import rollyard
from rollyard import EpisodeStore, RollyardError
from rollyard.cli.main import main
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.object_folder import read_folder
from rollyard.platform.storage.episodes import pack_episodes
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part
from rollyard.platform.storage.store import Store


def ids(store):
    return [each.id for each in store.infos()]


def recorded(root, count=3, size=32, numbers=2, **settings):
    with rollyard.EpisodeWriter(root, fps=10, source=root.name, **settings) as writer:
        for index in range(count):
            rows = np.full((3, numbers), index, np.float32)
            frames = np.full((3, size, size, 3), index, np.uint8)
            writer.add(str(index), {"state": rows, "action": rows}, {root.name: frames})
    return root


def test_list_says_what_the_episodes_hold(failures, replays, capfd):
    assert main(["list", str(failures.root), "--json"]) == 0
    for row, episode in zip(json.loads(capfd.readouterr().out)["episodes"], replays, strict=True):
        info = episode.info
        assert (row["id"], row["task"], row["outcome"]) == (info.id, "pick", info.outcome)
        assert row["progress"] == episode.progress.max()
        assert (row["failure"] is None) == info.success
        if row["failure"]:
            assert [*row["failure"]] == ["family", "time", "stage", "explanation"]
            assert row["failure"]["family"] == info.perturbation.family

    assert main(["list", str(failures.root), "--family", "no_close"]) == 0
    shown = capfd.readouterr().out
    wanted = [x.info.id for x in replays if x.info.perturbation.family == "no_close"]
    assert wanted == [x.info.id for x in replays if x.info.id in shown] and "no_close" in shown
    assert rollyard.list is rollyard.list_ and "list" not in rollyard.__all__


def test_a_merge_holds_each_episode_once_and_unchanged(store, failures, tmp_path):
    merged = selected(tmp_path / "all", store.root, failures.root, store.root)
    digests = [each.digest for each in (*store.entries, *failures.entries)]
    assert [x.digest for x in Store(tmp_path / "all").entries] == digests
    assert len(merged) == len(digests)
    assert rollyard.verify(rollyard.VerifyConfig(path=tmp_path / "all")).ok


def test_filters_and_samples(store, failures, replays, tmp_path):
    both = store.root, failures.root
    slips = [x.info.id for x in replays if x.info.failed and x.info.perturbation.family == "slip"]
    found = selected(tmp_path / "slips", *both, outcome=["failure"], family=["slip"], task=["pick"])
    assert ids(found) == slips != []

    few, more = (ids(selected(tmp_path / str(n), *both, limit=n)) for n in (3, 6))
    assert (len(few), len(more)) == (3, 6) and {*few} < {*more}
    assert few != ids(selected(tmp_path / "other", *both, limit=3, seed=1))

    with pytest.raises(RollyardError, match="Did you mean 'pick'"):
        selected(tmp_path / "none", *both, task=["pik"])
    with pytest.raises(RollyardError, match="No episode passes"):
        selected(tmp_path / "none", *both, split=["test"])
    with pytest.raises(RollyardError, match="other settings"):
        selected(tmp_path / "3", *both, limit=4)


def test_a_replay_stays_in_its_sources_split(store, failures, tmp_path):
    shares = {"train": 1, "dev": 1}
    sources = selected(tmp_path / "sources", store.root, splits=shares)
    splits = {each.id: each.case.split for each in sources.infos()}
    assert {*splits.values()} == {*shares}

    apart = selected(tmp_path / "apart", failures.root, splits=shares)
    merged = selected(tmp_path / "merged", failures.root, tmp_path / "sources", split=["dev"])
    assert any(each.perturbation for each in merged.infos())
    for info in (*apart.infos(), *merged.infos()):
        assert info.case.split == splits[info.source]
    with pytest.raises(RollyardError, match="different versions of the episode"):
        selected(tmp_path / "both", store.root, tmp_path / "sources")


def test_a_held_out_family_never_moves_to_train(tmp_path):
    held_out = making.store_of(tmp_path / "test", [making.run(*making.cases(1, split="test"))])
    found = selected(tmp_path / "out", held_out.root, splits={"train": 1})
    assert found[0].info.case.split == "test"


def with_a_box(root, width):
    (folder := root.with_suffix(".objects")).mkdir()
    trimesh.creation.box([width, 0.03, 0.04]).export(folder / "parcel.stl")
    assets = read_folder(folder, print)
    task = making.PLAIN | {"objects": [1, 1], "naming": {"shape": 1}}
    (case,) = making.cases(1, Catalogue(assets), task, image_size=48)
    episode = making.run(case, catalogue=Catalogue(assets), draw=True)
    episode = replace(episode, info=episode.info.model_copy(update={"id": root.name}))
    with open_output(root, making.manifest(root)) as output:
        output.add_files({"objects/parcel.npz": assets[0].to_npz()})
        output.commit(write_part(root, range(1), pack_episodes([episode])))
        return output.finish().root


def test_objects_travel_and_mix_with_the_built_in_ones(episodes, tmp_path):
    own, plain = (
        with_a_box(tmp_path / "own", 0.03),
        making.store_of(tmp_path / "plain", episodes[:1]),
    )
    selected(tmp_path / "merged", own, plain.root)
    result = built(tmp_path / "shards", tmp_path / "merged", replay_share=1, clips=False)
    assert (result.quality.replays_checked, result.quality.filtered_episodes) == (2, {})

    with pytest.raises(RollyardError, match="both named parcel"):
        selected(tmp_path / "clash", own, with_a_box(tmp_path / "wider", 0.04))


def test_unlike_robots_merge_with_their_licences(tmp_path):
    one = recorded(tmp_path / "one", licence="MIT", licence_text="First terms")
    two = recorded(tmp_path / "two", size=48, numbers=5, licence="BSD", licence_text="Other terms")
    merged = selected(tmp_path / "merged", one, two)
    for ours, theirs in zip(merged, [*EpisodeStore(one), *EpisodeStore(two)], strict=True):
        assert ours.info == theirs.info
        np.testing.assert_array_equal(ours.channels["state"], theirs.channels["state"], strict=True)
    assert (tmp_path / "merged/LICENSE").read_text() == "First terms\n\nOther terms"

    with pytest.raises(RollyardError, match="cameras differ"):
        built(tmp_path / "shards", tmp_path / "merged")
    selected(tmp_path / "back", tmp_path / "merged", task=["two"])
    assert built(tmp_path / "shards", tmp_path / "back").quality.episodes == 3
    rollyard.report(
        rollyard.ReportConfig(paths=[tmp_path / "merged", one], out=tmp_path / "r.html")
    )
    assert "6 episodes" in (tmp_path / "r.html").read_text()
