import numpy as np
import pytest

from rollyard import Sys1
from rollyard.models.sys1.learning.from_records import request_of
from rollyard.models.sys1.probes import Probed, probe_batch, score_probes


@pytest.mark.parametrize(("confidence", "error"), [(0.75, 0), (0.95, 0.2), (0.55, 0.2)])
def test_calibration_error_is_the_gap_between_confidence_and_accuracy(shards, confidence, error):
    found = []
    for index, record in enumerate(shards[1].records("G")):
        (answer,) = record.targets.answers
        pick = answer if index % 4 else (answer + 1) % 4
        chances = np.where(np.arange(4) == pick, confidence, (1 - confidence) / 3)
        found.append(Probed(record, chances, pick, pick if index % 2 else -1, None))

    score = score_probes("any", found)
    assert (score.accuracy, score.chance, score.calibration_error) == pytest.approx(
        (0.75, 0.25, error)
    )
    assert (score.same_when_reordered, score.same_when_reworded) == (1, 0.5)


def test_a_batch_of_probes_gives_what_each_gives_alone(shards):
    model = Sys1.load("reference")
    asked = [
        (record, request_of(shard, record.inputs))
        for shard, kind in ((shards[1], "G"), (shards[0], "B"))
        for record in shard.records(kind)[:3]
    ]

    together = probe_batch(model, asked)
    assert {each.blind is None for each in together} == {True, False}
    for found, (record, request) in zip(together, asked, strict=True):
        (alone,) = model.decide(request).answers
        assert found.probabilities == pytest.approx(alone.probabilities, abs=1e-4)
        assert found.reordered == alone.index
        assert found.blind == probe_batch(model, [(record, request)])[0].blind
