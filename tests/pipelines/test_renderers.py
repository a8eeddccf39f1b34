"""A renderer follows its episodes into failures, shards, checkpoints and scores."""

import making
import networks
import pytest

import rollyard
from rollyard.pipelines.renderer_choice import with_renderer
from rollyard.pipelines.training.first_card import first_card
from rollyard.platform.records.shard import DESCRIPTION, ShardsInfo
from rollyard.platform.storage.store import Store


def collect(out, episodes=2, **settings):
    own = {"episodes": episodes, "image_size": 32, "workers": 0, "task": making.PLAIN}
    rollyard.collect(rollyard.CollectConfig(out=out, **own | settings))
    return out


def renderers(store):
    return {each.drawn_by for each in rollyard.EpisodeStore(store).summaries()}


def test_a_store_keeps_its_renderer_and_has_the_same_states_under_each(tmp_path):
    for name in ("osmesa", "warp"):
        collect(collect(tmp_path / name, renderer=name), 3)
    assert (renderers(tmp_path / "osmesa"), renderers(tmp_path / "warp")) == ({"opengl"}, {"warp"})
    for one, other in zip(*(Store(tmp_path / x).entries for x in ("osmesa", "warp")), strict=True):
        assert one.state_digest == other.state_digest and one.digest != other.digest

    for name, other in (("osmesa", "warp"), ("warp", "egl")):
        with pytest.raises(rollyard.RollyardError, match="keeps its renderer"):
            collect(tmp_path / name, 4, renderer=other)
        assert rollyard.verify(rollyard.VerifyConfig(path=tmp_path / name)).ok


@pytest.mark.slow
def test_it_reaches_failures_a_merged_store_and_a_card(local_ray, tmp_path):
    store = collect(tmp_path / "episodes", renderer="warp", workers=1)
    own = {"count": 1, "corrections": True, "mix": {"no_close": 1}, "workers": 1}
    rollyard.perturb(rollyard.PerturbConfig(store=store, out=tmp_path / "failures", **own))
    assert renderers(tmp_path / "failures") == {"warp"}

    stores, merged = [tmp_path / "failures", collect(tmp_path / "gl", seed=1)], tmp_path / "merged"
    rollyard.select(rollyard.SelectConfig(stores=stores, out=merged))
    with pytest.raises(rollyard.RollyardError, match="Choose with --renderer"):
        rollyard.perturb(rollyard.PerturbConfig(store=merged, out=tmp_path / "more"))

    rollyard.build(rollyard.BuildConfig(stores=[store], out=tmp_path / "shards"))
    info = ShardsInfo.model_validate_json(Store(tmp_path / "shards").read(DESCRIPTION))
    config = rollyard.TrainConfig(model="sys1", shards=tmp_path / "shards", out=tmp_path / "sys1")
    assert first_card(config, [info], None).data.drawn_by == ("warp",)
    both = [info, info.model_copy(update={"drawn_by": ("opengl",)})]
    assert first_card(config, both, None).data.drawn_by == ("opengl", "warp")


def test_evaluate_draws_as_the_checkpoint_was_trained_and_says_so(shards, tmp_path, capfd):
    card, network, _ = networks.prepared("sys1", shards)

    def trained_on(name):
        data = card.data.model_copy(update={"drawn_by": (name,)})
        return networks.checkpoint(card.model_copy(update={"data": data}), network, tmp_path / name)

    folder = trained_on("warp")

    def evaluate(out, **settings):
        own = {"policy": f"sys1:{folder}", "trials": 1, "workers": 0, "out": tmp_path / out}
        results = rollyard.evaluate(rollyard.EvaluateConfig(**own | settings))
        return results, " ".join(capfd.readouterr().err.split())

    followed, said = evaluate("followed")
    assert followed.drawn_by == "warp" and "are drawn by Warp, as these checkpoints'" in said
    asked, said = evaluate("asked", renderer="osmesa")
    assert asked.drawn_by == "opengl" and "by another renderer" in said
    assert asked.suite_digest == followed.suite_digest
    with pytest.raises(rollyard.RollyardError, match="Choose with --renderer"):
        evaluate("both", policy=[f"sys1:{folder}", f"sys1:{trained_on('opengl')}"])


def test_opengl_stays_the_default_for_a_checkpoint_that_knows_both(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    config = rollyard.EvaluateConfig(policy="teacher", out=tmp_path)
    assert with_renderer(config, tmp_path, [("opengl", "warp"), ()], "").renderer == "egl"


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ("world:reference", "has seen nothing that warp drew"),
        ("pusht", "Give --renderer egl or osmesa"),
        ("real:rig.yaml", "Leave --renderer out"),
    ],
)
def test_what_warp_cannot_draw_for_is_refused(env, remedy, tmp_path):
    settings = {"policy": "sys1:reference", "env": env, "renderer": "warp", "out": tmp_path}
    with pytest.raises((rollyard.RollyardError, ValueError), match=remedy):
        rollyard.evaluate(rollyard.EvaluateConfig(**settings))
