"""The cells are plain Python, so they run here on one Ray, without a kernel for each."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.mark.long
@pytest.mark.parametrize("name", ["cluster_user", "data_team", "evaluator"])
def test_a_notebook_runs_and_ends_in_pictures(name, local_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_API_SERVER_ADDRESS", raising=False)
    plt.switch_backend("agg")

    cells, names = json.loads((NOTEBOOKS / f"{name}.ipynb").read_text())["cells"], {}
    for cell in (each for each in cells if each["cell_type"] == "code"):
        plt.close("all")
        exec("".join(cell["source"]), names)

    figure = plt.gcf()
    figure.savefig("last.png")
    pictures = [image.get_array() for axes in figure.axes for image in axes.images]
    assert pictures and all(each.std() > 10 for each in pictures)
