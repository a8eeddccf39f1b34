"""The card that a training begins with: from its config, or from the checkpoint it continues."""

from pathlib import Path

from rollyard.models.card import Card, read_card
from rollyard.models.config import ModelConfigs
from rollyard.models.sys1.config import Sys1Config
from rollyard.pipelines.configs import TrainConfig
from rollyard.platform.config import load_config, merge
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.shard_set import ShardsInfo

# What a model is given and what it reads with. Unlike a size, no size preset sets these.
_NATURE = ("backbone", "interface", "geometry", "privileged", "modes", "readout")


def first_card(config: TrainConfig, data: ShardsInfo, init: Path | None) -> Card:
    card = (
        _continued(config, data, init)
        if init
        else Card(kind=config.model, models=config.models, data=data)
    )
    sys1, world = card.models.sys1, card.models.world

    if card.kind == "sys1":
        _require_learnable(sys1, continued=init is not None)
        if not sys1.is_compact and Path(sys1.backbone).expanduser().is_dir():
            folder = str(Path(sys1.backbone).expanduser().resolve())
            card = _with_sys1(card, sys1.model_copy(update={"backbone": folder}))

    too_short = world.context > data.clip_context or world.interval > data.clip_future
    if card.kind == "world" and too_short:
        raise RollyardError(
            f"The shards' clips are too short for this world model. Build them with "
            f"--clip-context {world.context} --clip-future {world.interval}, or more."
        )
    return card


def _require_learnable(sys1: Sys1Config, continued: bool) -> None:
    anchor = sys1.learning.anchor if sys1.learning.anchor_weight else None
    if anchor == "init" and not continued:
        raise RollyardError("A fresh head is no anchor. Give --init, or set the anchor to native.")
    if sys1.is_compact and (anchor == "native" or sys1.learning.stage == "lora"):
        raise RollyardError(
            "LoRA and the native anchor need a pretrained backbone. Add the preset smolvlm, or "
            "give --init a checkpoint that has one."
        )


def _continued(config: TrainConfig, data: ShardsInfo, init: Path) -> Card:
    card = read_card(init, config.model)
    if (card.data.views, card.data.image_size) != (data.views, data.image_size):
        raise RollyardError(
            f"{init} takes {len(card.data.views)} views of {card.data.image_size} px, and the "
            f"shards {len(data.views)} of {data.image_size} px. Collect with --views "
            f"{len(card.data.views)} --image-size {card.data.image_size}."
        )
    # Once real data has been in a model, it stays there.
    tag = "S-mix" if "S-mix" in (card.data.data_tag, data.data_tag) else "S-sim"
    card = card.model_copy(update={"data": data.model_copy(update={"data_tag": tag})})
    if card.kind != "sys1":
        return card

    old, asked = card.models.sys1, config.models.sys1.model_dump(exclude_unset=True)
    if old.interface == "native":
        raise RollyardError(f"{init} is the untrained arm N. Leave --init out.")
    for name in _NATURE:
        given = asked.get(name, getattr(old, name))
        if getattr(old, name) not in (given, str(Path(str(given)).expanduser().resolve())):
            raise RollyardError(
                f"{init} has {name} {getattr(old, name)}, which cannot become {given}. "
                "Leave that setting out, or train without --init."
            )

    changes = {"learning": asked.get("learning", {}), "budget": asked.get("budget", old.budget)}
    new = load_config(Sys1Config, None, merge(old.model_dump(), changes))
    if (old.learning.stage, new.learning.stage) == ("lora", "frozen"):
        raise RollyardError(f"{init} has LoRA weights. Continue it with --preset lora.")
    return _with_sys1(card, new)


def _with_sys1(card: Card, sys1: Sys1Config) -> Card:
    return card.model_copy(update={"models": ModelConfigs(**dict(card.models) | {"sys1": sys1})})
