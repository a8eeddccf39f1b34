"""Sends a run's results to Weights & Biases."""

from importlib.util import find_spec

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.evaluation.results import Results
from rollyard.platform.storage.store import Store

_COLUMNS = ["policy", "task", "successes", "trials", "rate", "low", "high"]


def require_wandb() -> None:
    if not find_spec("wandb"):
        raise RollyardError("--wandb needs its package. Run: pip install 'rollyard[wandb]'")


def send_to_wandb(project: str, run: Store, results: Results) -> None:
    """`project` is PROJECT or ENTITY/PROJECT. The same rollouts go to the same run there."""
    import wandb

    entity, _, name = project.rpartition("/")
    # It would also send the command line, where a server's address may hold a secret.
    private = wandb.Settings(
        console="off", x_disable_meta=True, x_disable_stats=True, disable_git=True
    )
    try:
        with wandb.init(
            entity or None,
            name,
            id=run.digest,
            resume="allow",
            name=run.root.name,
            config=run.manifest.config,
            settings=private,
        ) as tracked:
            rows = [[getattr(score, each) for each in _COLUMNS] for score in results.results]
            rates = {
                f"success/{x.policy}": x.rate for x in results.leaderboard if x.rate is not None
            }
            tracked.log({**rates, "results": wandb.Table([*_COLUMNS], rows)})
    except wandb.Error as error:
        warn(f"The run is stored, but Weights & Biases did not take it: {error} Run this again.")
