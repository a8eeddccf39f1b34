"""What an export says of itself, beside the format's own metadata."""

import json

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.files.bad_data import reading

_VERSION = 2


class ExportNote(Config):
    format_version: int = _VERSION
    store: str
    """The digest of what was exported."""
    codec: str | None
    sources: tuple[str, ...]
    licence: str
    mapping: DataMapping
    """Of the exported columns."""


def read_note(content: bytes | str, label: str) -> ExportNote:
    with reading(label):
        if (version := json.loads(content)["format_version"]) > _VERSION:
            raise RollyardError(
                f"{label} has format version {version}, and this Rollyard reads up to {_VERSION}. "
                "Upgrade Rollyard."
            )
        return ExportNote.model_validate_json(content)


def require_same(found: ExportNote | None, wanted: ExportNote, out: object) -> None:
    if found != wanted:
        raise RollyardError(
            f"{out} holds other files, or an export of another store or with other settings. "
            "Choose a new --out."
        )
