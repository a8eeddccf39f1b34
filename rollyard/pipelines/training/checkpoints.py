"""What a training keeps while it is under way: checkpoints to go on from, and TensorBoard's log."""

import tempfile
from pathlib import Path

from rollyard.models.training.history import History
from rollyard.platform.core.progress import warn
from rollyard.platform.storage.files import find_damage, write_atomically
from rollyard.platform.storage.location import children
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.part import Commit, Part

_LOG = "tensorboard"


class Checkpoints:
    """Each is a part whose units are the steps that it has taken."""

    def __init__(self, output: Output, keep: int) -> None:
        self._output, self._keep = output, keep

    @property
    def steps(self) -> int:
        return max((each.stop for each in self._output.commits), default=0)

    def latest(self) -> Commit | None:
        output = self._output
        for commit in output.commits[::-1]:
            if not (problems := find_damage(output.root / "parts" / commit.folder, commit.files)):
                return commit
            warn(f"{problems[0]}, so training goes on from before step {commit.stop}.")
            output.drop(commit)
        return None

    def add(self, commit: Commit) -> None:
        self._output.commit(commit)
        for old in self._output.commits[: -self._keep]:
            self._output.drop(old)
        self.log(History.read(Part(self._output.root, commit)))

    def drop_all(self) -> None:
        for commit in [*self._output.commits]:
            self._output.drop(commit)

    def log(self, history: History) -> None:
        """The steps that are new, in a file of their own, since S3 cannot append to one."""
        from tensorboardX import SummaryWriter

        folder = self._output.root / _LOG
        ends = (each.name.rpartition(".")[2] for each in children(folder))
        logged = max(map(int, filter(str.isdigit, ends)), default=0)
        if history.steps <= logged:
            return

        with tempfile.TemporaryDirectory(prefix="rollyard-") as scratch:
            with SummaryWriter(scratch) as writer:
                for step in range(logged + 1, history.steps + 1):
                    for name, values in history.losses.items():
                        writer.add_scalar(f"train/{name}", values[step - 1], step)
                    for name, value in history.validation.get(step, {}).items():
                        writer.add_scalar(f"validation/{name}", value, step)
            (events,) = Path(scratch).iterdir()
            name = f"events.out.tfevents.{history.steps:010d}"
            write_atomically(folder / name, events.read_bytes())
