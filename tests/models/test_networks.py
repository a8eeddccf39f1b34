import numpy as np
import torch
from networks import prepared


def test_frames_are_stored_once_however_many_records_use_them(shards, episodes):
    robot = shards[0]
    assert len(robot.views["wrist"]) <= sum(map(len, episodes[:4]))
    record = robot.records("T")[-1]
    frame = round(record.inputs.observed_until * 10)
    np.testing.assert_array_equal(
        robot.views["front"][record.inputs.frame], episodes[3].views["front"].frames[frame]
    )


def test_the_workers_shares_add_up_to_the_whole_batch(shards):
    _, network, batch = prepared("sys1", shards, learning={"general_share": 0.125})
    whole, *halves = (
        network(batch(8, share)) for share in (slice(None), slice(0, None, 2), slice(1, None, 2))
    )
    assert whole["position"].count > 0 and whole["general"].count == 1
    for name, term in whole.items():
        torch.testing.assert_close(
            term.total, sum(half[name].total for half in halves), atol=1e-3, rtol=1e-4
        )
        assert term.count == sum(half[name].count for half in halves)


def test_every_weight_has_a_gradient_even_if_a_worker_draws_one_kind_of_example(shards):
    _, network, batch = prepared("sys1", shards, learning={"general_share": 0.125})
    sum(term.total for term in network(batch(8, slice(7, 8))).values()).backward()
    assert all(
        each.grad is not None and each.grad.isfinite().all() for each in network.parameters()
    )
