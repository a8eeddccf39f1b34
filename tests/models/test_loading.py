import time

import torch

from rollyard.models.training import loading


def result(index):
    time.sleep(0.02 * (index % 5 == 0))  # so that the other loaders run ahead
    sizes = {"odd": (1 << 20) + index, "small": 3, "too large": 5 << 20}
    tensors = {name: torch.full((size,), index, dtype=torch.uint8) for name, size in sizes.items()}
    return tensors | {"wide": torch.arange(1 << 18, dtype=torch.float64).view(4, -1).T + index}


def test_results_come_whole_and_in_order_and_outlast_their_shared_memory(monkeypatch):
    monkeypatch.setattr(loading, "_TRAY", 4 << 20)
    found = list(loading.map_in_processes(result, 20, 2))
    torch.testing.assert_close(found, [*map(result, range(20))], rtol=0, atol=0)
