"""What is kept of a policy's output."""

from types import SimpleNamespace

import pytest

from rollyard.platform.core.episode import MOST_PRINTED
from rollyard.platform.policies.isolated import Isolated

ADDRESS = "wss://robot:hunter2@host/policy?key=hunter2"


@pytest.mark.parametrize("cut", range(0, len(ADDRESS), 3))
def test_a_secret_is_blanked_wherever_the_output_is_cut(tmp_path, cut):
    after = " ".ljust(MOST_PRINTED - len(ADDRESS) + cut, ".")
    (file := tmp_path / "output").write_text(f"{'.' * MOST_PRINTED} {ADDRESS}{after}")
    with file.open("r+b") as output:
        kept = Isolated._output_text(SimpleNamespace(_output=output))

    assert "hunter2" not in kept
    assert kept.endswith(after)
    assert len(kept) == MOST_PRINTED
