"""What a training takes over from its --init, and what it refuses."""

import pytest

import rollyard
from rollyard.models.card import checkpoint_folder
from rollyard.pipelines.training.first_card import first_card
from rollyard.platform.records.shard import ShardsInfo
from rollyard.platform.skills.motion import GRASP_PHASES


def card_of(clip_future=12, model="world", init=None, **settings):
    config = rollyard.TrainConfig(model=model, shards="shards", out="out", init=init, **settings)
    lengths = {"clip_context": 10, "clip_future": clip_future}
    data = ShardsInfo(
        views=("wrist", "front"),
        image_size=96,
        data_tag="S-sim",
        rate=10,
        phases=GRASP_PHASES,
        **lengths,
    )
    return first_card(config, [data], init and checkpoint_folder(init, model))


@pytest.mark.parametrize(("frames", "chunks"), [(12, 3), (16, 4), (32, 8), (64, 8)])
def test_the_reference_goes_on_with_as_many_chunks_as_the_clips_hold(frames, chunks):
    world = card_of(frames, init="reference", preset="gpu,adapt").models.world
    assert (world.guided, world.learning.chunks) == (True, chunks)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "gpu,guided", "init": "reference"}, "--clip-future 32"),
        ({"init": "reference", "models": {"world": {"guided": False}}}, "cannot become False"),
        ({"model": "sys1", "compile": True}, "Leave --compile out"),
        ({"preset": "wan", "compile": True}, "Leave --compile out"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(rollyard.RollyardError, match=message):
        card_of(**settings)
