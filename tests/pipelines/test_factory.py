"""collect, perturb and build on one Ray."""

import json

import bad_sources
import pytest

import rollyard
from rollyard.cli.main import main
from rollyard.platform.core.errors import RollyardError

pytestmark = pytest.mark.usefixtures("local_ray")


def collect(out, **settings):
    return rollyard.collect(rollyard.CollectConfig(out=out, image_size=32, **settings))


def perturb(store, out, **settings):
    return rollyard.perturb(rollyard.PerturbConfig(store=store, out=out, **settings))


def build(stores, out, **settings):
    return rollyard.build(
        rollyard.BuildConfig(stores=stores, out=out, general={"train": 8}, **settings)
    )


@pytest.mark.slow
def test_one_seed_gives_one_digest_on_one_worker_or_two_and_by_growing(tmp_path):
    one = collect(tmp_path / "one", episodes=9, workers=1)
    collect(tmp_path / "two", episodes=4, workers=2)
    two = collect(tmp_path / "two", episodes=9, workers=2)
    assert (one.digest, one.frames) == (two.digest, two.frames)
    assert collect(tmp_path / "two", episodes=9).digest == one.digest
    assert collect(tmp_path / "other", episodes=9, seed=1).digest != one.digest

    digests = set()
    for workers, name in enumerate(("one", "two"), 1):
        mix = {"offset": 3, "no_close": 1}
        failures = perturb(
            tmp_path / name, tmp_path / f"f{name}", workers=workers, count=8, mix=mix
        )
        assert {k: v.failures for k, v in failures.yield_by_family.items()} == {
            "offset": 6,
            "no_close": 2,
        }
        assert failures.kept + failures.excluded == failures.replays

        shards = build(
            [tmp_path / name, tmp_path / f"f{name}"], tmp_path / f"s{name}", workers=workers
        )
        assert shards.clip_failure_share == pytest.approx(0.1, abs=0.02)
        digests.add((failures.digest, shards.digest))
    assert len(digests) == 1


def run_the_chain(folder, **settings):
    """The store needs nothing but itself afterwards."""
    assert collect(folder / "episodes", episodes=4, **settings).success_rate == 1
    assert (
        perturb(folder / "episodes", folder / "failures", count=2, mix={"offset": 1}).failures == 2
    )

    shards = build([folder / "episodes", folder / "failures"], folder / "shards", replay_share=1)
    assert all(shards.records.values()) and shards.quality.filtered_share == 0
    config = rollyard.EvaluateConfig(
        policy="teacher", out=folder / "run", trials=2, image_size=32, **settings
    )
    assert rollyard.evaluate(config).results[0].rate == 1


@pytest.mark.slow
def test_the_chain_runs_on_scanned_objects(ycb, tmp_path):
    run_the_chain(tmp_path, objects=ycb)


@pytest.mark.slow
def test_the_chain_runs_on_robosuite(tmp_path):
    run_the_chain(tmp_path, engine="robosuite")
    assert {each.asset for each in rollyard.EpisodeStore(tmp_path / "run").summaries()} <= {
        "bread",
        "can",
        "lemon",
        "milk",
    }


@pytest.mark.slow
def test_a_users_questions_join_g_and_stay_text_in_the_report(store, tmp_path):
    question = {
        "question": "<script>alert(1)</script>?",
        "candidates": ["<b>", "c"],
        "answer": 0,
        "split": "train",
    }
    (tmp_path / "q.jsonl").write_text(json.dumps(question))
    config = rollyard.BuildConfig(
        stores=store.root,
        out=tmp_path / "s",
        questions=tmp_path / "q.jsonl",
        general={},
        family=[store_family(store)],
    )
    assert rollyard.build(config).records["G"] == 1

    page = rollyard.report(
        rollyard.ReportConfig(paths=[tmp_path / "s", store.root], examples=2)
    ).report.read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page


def store_family(store):
    return rollyard.EpisodeStore(store.root).summaries()[0].asset


def test_damage_met_by_a_worker_reaches_the_user_as_a_message(tmp_path):
    collect(tmp_path / "store", episodes=1)
    next((tmp_path / "store").glob("parts/*/view.front/c*")).unlink()
    with pytest.raises(RollyardError, match=r"view\.front/c.* is missing"):
        build([tmp_path / "store"], tmp_path / "shards")


def test_a_bad_episode_stops_an_import_and_skip_bad_lists_it(tmp_path, capfd):
    planted = bad_sources.nan_in_hdf5(tmp_path / "in.hdf5")
    command = ["import", str(planted.path), "--out", str(tmp_path / "out"), "--workers", "1"]
    assert main(command) == 2
    assert f"In demo_1: {planted.file} has NaN" in capfd.readouterr().err

    assert main([*command, "--skip-bad", "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert (result["episodes"], result["skipped"][0]["episode"]) == (2, "demo_1")
    assert rollyard.verify(rollyard.VerifyConfig(path=tmp_path / "out")).ok
    assert rollyard.inspect(rollyard.InspectConfig(path=tmp_path / "out")).frames == 12 + 16
