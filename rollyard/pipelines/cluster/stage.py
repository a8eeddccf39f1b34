"""`rollyard stage`"""

from pathlib import Path

from huggingface_hub import errors, snapshot_download
from pydantic import BaseModel, Field

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import progress_bar
from rollyard.platform.storage.digest import digest_set
from rollyard.platform.storage.files import FileSum, copy_atomically
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE, Manifest
from rollyard.platform.storage.output import open_output


class StageConfig(Config):
    """Copy a pretrained model to storage that nodes without internet can read."""

    model: str = Field(min_length=1)
    """A Hugging Face name, or a folder."""
    out: Location
    """Give this in place of the model's name when training."""


_NEEDED = (".safetensors", ".json", ".txt", ".model", ".jinja")


class StageResult(BaseModel):
    out: Location
    files: int
    gigabytes: float
    digest: str


def stage(config: StageConfig) -> StageResult:
    folder = _folder_of(config.model)
    names = sorted(
        each.relative_to(folder).as_posix()
        for each in folder.rglob("*")
        if each.suffix in _NEEDED and each.is_file() and each != folder / FILE
    )
    if not any(name.endswith(".safetensors") for name in names):
        raise RollyardError(f"{config.model} has no safetensors weights. Give a model that has.")

    sums = {name: FileSum.of_file(folder / name) for name in names}
    manifest = Manifest(
        kind="weights",
        command="stage",
        seed=0,
        config=config.model_dump(mode="json"),
        identity={},
        inputs={"model": digest_set(each.digest for each in sums.values())},
    )
    with open_output(config.out, manifest) as output, progress_bar("stage", len(sums)) as advance:
        for name, total in sums.items():
            if name not in output.manifest.files:
                copy_atomically(folder / name, config.out / name)
                output.record_files({name: total})
            advance(1)
        store = output.finish()

    size = sum(each.size for each in sums.values()) / 1e9
    return StageResult(out=config.out, files=len(sums), gigabytes=size, digest=store.digest)


def _folder_of(model: str) -> Path:
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    try:
        return Path(snapshot_download(model, allow_patterns=[f"*{each}" for each in _NEEDED]))
    except (OSError, errors.HFValidationError) as error:
        raise RollyardError(
            f"Cannot fetch {model}: {str(error).splitlines()[0]} Give a Hugging Face name, on a "
            "machine that reaches the hub, or a folder."
        ) from None
