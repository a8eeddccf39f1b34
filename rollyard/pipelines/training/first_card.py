"""The card that a training begins with: from its config, or from the checkpoint it continues."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from rollyard.models.card import Card, cameras_of, read_card
from rollyard.models.config import ModelConfigs
from rollyard.models.sys1.config import Sys1Config
from rollyard.models.world.config import WorldConfig
from rollyard.platform.core.config import Config, merge
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.records.controls import CONTROL_MEMORY, INTERVAL
from rollyard.platform.records.shard import ShardsInfo
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config

if TYPE_CHECKING:
    from rollyard.pipelines.training.train import TrainConfig

# What a model is given and what it reads with. Unlike a size, no size preset sets these.
_NATURE = {
    "sys1": ("backbone", "interface", "geometry", "privileged", "modes", "readout"),
    "world": (
        *("backbone", "weights", "actions", "controls", "action_gap"),
        *("guided", "channels", "memory", "rigid"),
    ),
}
# What may differ from the checkpoint that a training continues.
_FREE = {
    "sys1": {"learning", "budget", "actions_per_round", "detector", "mentions"},
    "world": {"learning", "sampling_steps", "context", "views", "video_shift", "state_shift"},
}


def first_card(config: "TrainConfig", sets: Sequence[ShardsInfo], init: Location | None) -> Card:
    card = Card(kind=config.model, models=config.models, data=sets[0])
    card = _with_data(_card_of(init, config) if init else card, sets)

    if config.compile and (card.kind, card.models.world.backbone) != ("world", "compact"):
        raise RollyardError("Only a compact world model is compiled. Leave --compile out.")
    if card.kind == "sys1":
        sys1 = _continued_sys1(card.models.sys1, config, init) if init else card.models.sys1
        _require_learnable(sys1, continued=init is not None)
        if sys1.geometry != "G0" and any(each.embodiments for each in sets):
            raise RollyardError(
                f"{sys1.geometry} needs each camera's calibration, and some of these episodes have "
                "none. Train under G0."
            )
        card = card.model_copy(update={"tilts": True})
        sys1 = _anchored(sys1, "detector") if sys1.detector else sys1
        return _with_model(card, sys1 if sys1.is_compact else _anchored(sys1, "backbone"))
    card = _with_judge(card, config, init)
    if card.kind == "world":
        world = card.models.world
        if init:
            world = _continued(_within_clips(world, sets), config, init)
        elif "action_gap" not in world.model_fields_set:
            world = world.model_copy(update={"action_gap": True})
        _require_trainable(world, config, sets)
        learning = _anchored(world.learning, "perceptual_network")
        world = world.model_copy(update={"learning": learning})
        return _with_model(card, _anchored(world, "weights") if world.weights else world)
    return card


def _card_of(init: Location, config: "TrainConfig") -> Card:
    """A judge may also go on from the one that a world model carries."""
    if config.model != "judge":
        return read_card(init, config.model)
    card = read_card(init, "judge", "world")
    models = config.models.model_copy(update={"judge": card.models.judge})
    return card.model_copy(update={"kind": "judge", "models": models, "scales": {}})


def _with_judge(card: Card, config: "TrainConfig", init: Location | None) -> Card:
    judge, asked = card.models.judge, config.models.judge
    is_told = "grounded" in asked.model_fields_set
    if init and is_told and asked.grounded != judge.grounded:
        raise RollyardError(
            f"The judge of {init} is {'' if judge.grounded else 'not '}`grounded`, and --init "
            "cannot change that. Leave models.judge.grounded out, or train without --init."
        )
    judge = judge if init or is_told else judge.model_copy(update={"grounded": True})
    return card.model_copy(update={"models": card.models.model_copy(update={"judge": judge})})


def _with_data(card: Card, sets: Sequence[ShardsInfo]) -> Card:
    first, *others = dict.fromkeys([*map(cameras_of, sets), *card.cameras])
    if others and card.kind == "sys1":
        raise RollyardError(
            f"Sys1 takes one set of cameras, and its shards and --init have {first} and "
            f"{others[-1]}. Collect with --views {len(others[-1].views)} --image-size "
            f"{others[-1].image_size}."
            + " An import's cameras are named in its --mapping, and sized by `build --image-size`."
            * any(each.embodiments for each in sets)
        )
    if len(rates := {each.rate for each in (card.data, *sets)}) > 1:
        raise RollyardError(
            f"The shards and --init have {' and '.join(f'{x:g}' for x in sorted(rates))} frames a "
            "second, and a model has one rate. Build them with the same --rate."
        )
    # Once real data has been in a model, it stays there.
    tag = "S-mix" if any(each.data_tag == "S-mix" for each in (card.data, *sets)) else "S-sim"
    phases = tuple(dict.fromkeys(phase for each in (card.data, *sets) for phase in each.phases))
    joined = {
        field: tuple(sorted({name for each in (card.data, *sets) for name in getattr(each, field)}))
        for field in ("looks", "drawn_by", "only_won", "only_lost")
    }
    data = sets[0].model_copy(update={"data_tag": tag, "phases": phases, **joined})
    robots = {
        x.key: x for x in (*card.embodiments, *(x for each in sets for x in each.embodiments))
    }
    across_sets = {*data.only_won} & {*data.only_lost}
    judged = sorted({*card.judged, *across_sets, *(key for each in sets for key in each.judged)})
    known = {"embodiments": tuple(robots.values()), "judged": tuple(judged)}
    return card.model_copy(update={"data": data, "other_cameras": tuple(others), **known})


def _within_clips(world: WorldConfig, sets: Sequence[ShardsInfo]) -> WorldConfig:
    """A checkpoint that learned from longer clips goes on with what these shards have."""
    chunks = min(world.learning.chunks, *(each.clip_future // INTERVAL for each in sets))
    learning = world.learning.model_copy(update={"chunks": chunks})
    return world.model_copy(update={"learning": learning})


def _require_trainable(
    world: WorldConfig, config: "TrainConfig", sets: Sequence[ShardsInfo]
) -> None:
    if world.learning.stage == "distil" and not config.init:
        raise RollyardError("Distillation imitates a trained model. Give it as --init.")
    if config.models.world.tuning == "lora" and (world.tuning, bool(world.weights)) != (
        "lora",
        True,
    ):
        raise RollyardError(
            "LoRA needs a pretrained backbone that has not been fully tuned. Add the preset wan "
            "or minimax-h3, or give --init a checkpoint that has LoRA weights."
        )

    context, future = CONTROL_MEMORY + INTERVAL * world.context, INTERVAL * world.learning.chunks
    context = max([context, *(1 + INTERVAL * age for age in world.memory_ages)])
    if any(each.clip_context < context or each.clip_future < future for each in sets):
        raise RollyardError(
            f"The shards' clips are too short for this world model. Build them with "
            f"--clip-context {context} --clip-future {future}, or more."
        )


def _require_learnable(sys1: Sys1Config, continued: bool) -> None:
    anchor = sys1.learning.anchor if sys1.learning.anchor_weight else None
    if anchor == "init" and not continued:
        raise RollyardError("A fresh head is no anchor. Give --init, or set the anchor to native.")
    if sys1.is_compact and (anchor == "native" or sys1.learning.stage == "lora"):
        raise RollyardError(
            "LoRA and the native anchor need a pretrained backbone. Add the preset smolvlm, or "
            "give --init a checkpoint that has one."
        )


def _continued_sys1(old: Sys1Config, config: "TrainConfig", init: Location) -> Sys1Config:
    if old.interface == "native":
        raise RollyardError(f"{init} is the untrained arm N. Leave --init out.")
    # That saves time in one training, and would keep every later one from learning to see.
    seeing = old.learning.model_copy(update={"stop_vision_gradients": False})
    new = _continued(old.model_copy(update={"learning": seeing}), config, init)
    if (old.learning.stage, new.learning.stage) == ("lora", "frozen"):
        raise RollyardError(f"{init} has LoRA weights. Continue it with --preset lora.")
    return new


def _continued[C: Config](old: C, config: "TrainConfig", init: Location) -> C:
    new = getattr(config.models, config.model)
    for name in _NATURE[config.model]:
        given = getattr(new if name in new.model_fields_set else old, name)
        if getattr(old, name) not in (given, str(Path(str(given)).expanduser().resolve())):
            raise RollyardError(
                f"{init} has {name} {getattr(old, name)}, which cannot become {given}. "
                "Leave that setting out, or train without --init."
            )

    asked = new.model_dump(exclude_unset=True)
    changes = {name: asked[name] for name in _FREE[config.model] & asked.keys()}
    return load_config(type(old), None, merge(old.model_dump(), changes))


def _anchored[C: Config](model: C, field: str) -> C:
    """A network's folder becomes absolute, since a worker's current folder is not the caller's."""
    folder = Path(getattr(model, field)).expanduser()
    return model.model_copy(update={field: str(folder.resolve())}) if folder.is_dir() else model


def _with_model(card: Card, model: BaseModel) -> Card:
    models = ModelConfigs(**dict(card.models) | {card.kind: model})
    return card.model_copy(update={"models": models})
