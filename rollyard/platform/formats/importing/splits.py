"""`import --splits`: which split an episode falls in."""

from collections.abc import Mapping

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.seeding import drawn_by_share
from rollyard.platform.formats.reader import RawEpisode, usual_columns
from rollyard.platform.storage.digest import digest_bytes


def drawn_split(raw: RawEpisode, name: str, shares: Mapping[Split, float], seed: int) -> Split:
    """It follows from the episode's own numbers, and from no other episode.

    So a test episode stays one when its source grows, is renamed or renumbered, or is merged with
    another, and two copies of an episode share a split. The price is that shares are not exact.
    """
    return drawn_by_share(shares, "splits", seed, raw.lineage or identity_of(raw, name))


def identity_of(raw: RawEpisode, name: str) -> str:
    """The state and the action by their usual names, which no mapping or added column changes."""
    usual = usual_columns(raw.columns)
    keys = (*usual.state, *usual.action) or sorted(raw.columns.keys() - {"timestamp"})
    columns = [raw.columns[key].astype(np.float32) for key in keys]
    if all((each == each[:1]).all() for each in columns):  # placeholders, as beside plain videos
        return name
    return digest_bytes(b"".join(each.tobytes() for each in columns))
