from dataclasses import replace

import making
import numpy as np
import pytest

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.records.build_plan import find_leaks, plan_build
from rollyard.platform.records.builder import EpisodeUnit
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.records.quality import record_fault
from rollyard.platform.storage.episodes import Summary
from rollyard.platform.tasks.pick.case import PickOutcome


def with_tcp(episode, change):
    return replace(episode, measured=replace(episode.measured, tcp=change(episode.measured.tcp)))


def with_info(episode, **changes):
    return replace(episode, info=episode.info.model_copy(update=changes))


def late_camera(episode):
    wrist = replace(episode.views["wrist"], times=episode.times + 0.04)
    return replace(episode, views={**episode.views, "wrist": wrist})


def other_commands(episode):
    return replace(
        episode, executed=replace(episode.executed, joints=episode.executed.joints + 0.05)
    )


@pytest.mark.parametrize(
    ("reason", "plant"),
    [
        ("units", lambda e: with_tcp(e, lambda tcp: tcp * (1000, 1000, 1000, 1, 1, 1, 1))),
        (
            "units",
            lambda e: replace(
                e, measured=replace(e.measured, joints=np.degrees(e.measured.joints))
            ),
        ),
        ("units", lambda e: replace(e, times=e.times * 1000)),
        ("tcp_convention", lambda e: with_tcp(e, lambda tcp: tcp[..., [0, 1, 2, 4, 5, 6, 3]])),
        ("tcp_convention", lambda e: with_tcp(e, lambda tcp: tcp + np.eye(7)[2] * 0.195)),
        ("camera_sync", late_camera),
        ("event_order", lambda e: with_info(e, events=e.info.events[::-1])),
        ("label", lambda e: with_info(e, outcome=PickOutcome.MISS)),
        ("replay", other_commands),
    ],
)
def test_a_planted_fault_filters_its_episode(label, episodes, reason, plant):
    result = label([episodes[0], plant(episodes[0])], replay_share=1)
    assert len(result.rows) == 1
    assert result.counts[f"filtered_episodes.{reason}"] == 1


def test_sound_episodes_pass_every_check(built):
    assert not [key for key in built.counts if key.startswith("filtered_episodes")]


def test_a_record_may_not_see_ahead_or_aim_out_of_reach(built):
    episode, record = next(
        (e, r) for e, r in built.records("T") if len(e.info.case.goals) == 2 and not r.pair
    )
    assert record_fault(episode, record) is None

    for change in (
        {"frame": record.inputs.frame + 1},
        {"instruction": episode.info.case.goals[1].instruction},
    ):
        ahead = record.model_copy(update={"inputs": record.inputs.model_copy(update=change)})
        assert record_fault(episode, ahead) == "time_cutoff"

    far = record.targets.model_copy(update={"tcp": [(1.5, 0, 0.1, 0, 1, 0, 0)] * 8})
    assert record_fault(episode, record.model_copy(update={"targets": far})) == "reachability"


def test_split_leaks_are_found(episodes):
    sound = Summary.of(episodes[0].info, 60)
    mine = replace(sound, asset="wrench", procedural=False)
    planted = [
        replace(sound, id="held-out family", asset="anvil"),
        replace(sound, id="replay in another split", split="test"),
        replace(mine, id="object in two splits", source="x"),
    ]
    held_out = replace(mine, id="t", source="t", split="test")
    assert find_leaks([sound, held_out, *planted]) == {each.id for each in planted}


def planned(stores, **selection):
    plan = plan_build(stores, Selection(**selection), RecordConfig(general={}), [])
    return [unit for shard in plan.shards for unit in shard if isinstance(unit, EpisodeUnit)]


def test_stores_merge_in_any_order_without_repeats(store, failures):
    assert planned([store, failures, store]) == planned([failures, store])
    assert len(planned([failures, store])) == len(store.entries) + len(failures.entries)


def test_filters_choose_by_outcome_family_and_origin(store, failures, replays):
    both = [store, failures]
    assert len(planned(both, outcome=["miss"])) == sum(e.info.outcome == "miss" for e in replays)
    assert len(planned(both, family=["slip"])) == sum(
        e.info.perturbation.family == "slip" for e in replays
    )
    assert len(planned(both, origin=["replayed"])) == len(replays)
    with pytest.raises(RollyardError, match="No episode passes"):
        planned(both, split=["test"])
    with pytest.raises(RollyardError, match="Did you mean 'slip'"):
        planned(both, family=["slipp"])


def test_generated_episodes_are_left_out_by_default(episodes, tmp_path):
    mixed = making.store_of(tmp_path, [episodes[0], with_info(episodes[1], origin="generated")])
    assert [unit.index for unit in planned([mixed])] == [0]


def test_stores_with_other_cameras_are_refused(store, tmp_path):
    other = making.store_of(tmp_path, [making.run(making.cases(1, image_size=32)[0], draw=True)])
    with pytest.raises(RollyardError, match="cameras differ"):
        planned([store, other])
