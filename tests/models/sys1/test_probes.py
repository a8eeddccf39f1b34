import numpy as np
import pytest

from rollyard.models.sys1.probes import Probed, score_probes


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
