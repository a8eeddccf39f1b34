from dataclasses import replace

import numpy as np
import pytest
import torch
from networks import loss_of, prepared

from rollyard.models.sys1.learning.examples import Sys1Examples
from rollyard.models.sys1.learning.loss import BRIDGE, CONTROL
from rollyard.models.training.flattened import Flattened
from rollyard.models.training.learner import map_arrays
from rollyard.models.training.loading import map_in_processes

PATH_TERMS = ("position", "rotation", "gripper", "mode")


def fit(learner, batch, steps, names=None, rate=3e-3):
    optimiser = torch.optim.Adam(learner.parameters(), rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        terms = learner(batch)
        loss_of({name: terms[name] for name in names or terms}).backward()
        optimiser.step()
        schedule.step()


def full_example(batch):
    """A batch of one that has a path and a question, which a refusal has not."""
    drawn = batch(32)
    row = int((drawn.has_path & (drawn.term == BRIDGE).any(dim=1)).nonzero()[0])
    return batch(32, slice(row, row + 1))


def detours(shards, **settings):
    """One moment, from which half of the demonstrations go left and half go right."""
    card, learner, _ = prepared("sys1", shards, learning={"history_dropout": 1}, **settings)
    examples = Sys1Examples(shards[:1], card)
    examples._robot, examples._general = examples._robot[:1], []
    batch = examples.batch(card, np.random.default_rng(0), 1, slice(None))
    twice = map_arrays(batch, lambda each: each.repeat(2, *[1] * (each.ndim - 1)))
    inputs = replace(twice.prompts.inputs, phrases=batch.prompts.inputs.phrases)

    path = torch.zeros_like(twice.path)
    path[..., 0] = torch.linspace(0.25, 2, 8)
    path[..., 1] = torch.tensor([1.0, -1])[:, None, None] * torch.linspace(0.4, 2.7, 8).sin()
    twice = replace(twice, prompts=replace(twice.prompts, inputs=inputs), path=path)
    fit(learner, twice, 300, PATH_TERMS, 1e-2)
    return learner.network(twice.prompts).paths, path[:, 0, :, :3]


@pytest.mark.slow
def test_three_modes_keep_a_left_and_a_right_detour_apart_where_one_goes_between(shards):
    three, wanted = detours(shards, modes=3)
    gaps = (three.shift[0, :, 0, None] - wanted).abs().amax(dim=(2, 3))
    assert gaps.amin(dim=0).max() < 0.2
    np.testing.assert_allclose(three.modes[0].exp().detach()[gaps.argmin(dim=0)], 0.5, atol=0.1)

    one = detours(shards)[0].shift[0, 0, 0]
    assert (one[:, 0] - wanted[0, :, 0]).abs().max() < 0.1
    assert one[3:5, 1].abs().max() < 0.5 < wanted[0, 3:5, 1].min()


def test_a_turn_to_a_level_hand_is_learned_beside_the_path(shards):
    _, learner, batch = prepared("sys1", shards)
    one = full_example(batch)
    one.path[..., 5] = torch.linspace(0.2, 1.5, 8)
    fit(learner, one, 300, PATH_TERMS, 1e-2)
    paths = learner.network(one.prompts).paths
    torch.testing.assert_close(paths.tilt[:, 0], one.path[..., 5:], atol=0.05, rtol=0)
    torch.testing.assert_close(paths.shift[:, 0], one.path[..., :3], atol=0.1, rtol=0)


def test_the_binned_readout_learns_a_path_to_within_a_bin(shards):
    _, learner, batch = prepared("sys1", shards, readout="binned")
    one = full_example(batch)
    fit(learner, one, 120, PATH_TERMS, 1e-2)
    paths = learner.network(one.prompts).paths
    torch.testing.assert_close(paths.shift[:, 0], one.path[..., :3], atol=0.01, rtol=0.04)
    torch.testing.assert_close(
        paths.heading[:, 0, ..., 1], one.path[..., 3].sin(), atol=0.04, rtol=0
    )


@pytest.mark.parametrize("readout", ["regression", "binned"])
def test_half_a_turn_costs_nothing_and_a_quarter_does(shards, readout):
    _, learner, batch = prepared("sys1", shards, readout=readout)

    def cost(turn):
        path = batch().path + torch.tensor([0, 0, 0, turn, 0, 0, 0])
        return learner(replace(batch(), path=path))["rotation"].total.item()

    assert cost(0) == pytest.approx(cost(np.pi), rel=1e-3) != cost(np.pi / 2)


def test_the_choice_loss_sums_the_valid_answers(shards):
    _, learner, batch = prepared("sys1", shards)
    one = full_example(batch)
    valid, term = torch.zeros_like(one.valid), torch.zeros_like(one.term)
    valid[0, 1, [0, 3]], term[0, 1] = True, CONTROL
    chances = learner.network(one.prompts).choices[0, 1].exp()
    found = learner(replace(one, valid=valid, term=term))["control"].total
    torch.testing.assert_close(found, -(chances[0] + chances[3]).log())


@pytest.mark.parametrize("stop", [False, True])
def test_path_gradients_can_be_kept_out_of_the_backbone(shards, stop):
    _, learner, batch = prepared("sys1", shards, learning={"stop_path_gradients": stop})
    for name, reaches in (("position", not stop), ("control", True)):
        learner.train().zero_grad()
        learner(batch())[name].total.backward()
        grads = [each.grad for each in learner.network.backbone.parameters()]
        assert any(each is not None and each.any() for each in grads) == reaches


def test_the_variants_differ_only_in_their_questions(shards):
    def counted(**learning):
        _, learner, batch = prepared("sys1", shards, learning=learning)
        return {name for name, term in learner(batch(32)).items() if term.count}

    alone = {"bridge_weight": 0, "general_weight": 0}
    assert counted() ^ counted(**alone) == {"bridge", "general", "anchor"} & counted()
    assert counted(**alone, pointing_weight=0) == {*PATH_TERMS, "control"}


def test_the_anchor_is_zero_at_the_start_and_holds_the_answers_near_it(shards):
    def drift(weight):
        _, learner, batch = prepared("sys1", shards, learning={"anchor_weight": weight})
        assert learner(batch())["anchor"].total.abs() < 1e-4
        fit(learner, batch(), 25)
        return learner(batch())["anchor"].total

    assert drift(30) < drift(1e-6) / 10


@pytest.mark.parametrize("backbone", ["qwen", "smolvlm"], indirect=True)
@pytest.mark.parametrize("stage", ["frozen", "lora"])
def test_a_stage_trains_and_saves_its_own_weights_alone(shards, backbone, stage):
    learning = {"stage": stage, "anchor": "native", "anchor_weight": 0.1}
    _, learner, batch = prepared("sys1", shards, **backbone, learning=learning)
    terms = learner.train()(full_example(batch))
    loss_of(terms).backward()
    assert terms["anchor"].total > 0

    inside = {k: v for k, v in learner.named_parameters() if ".reader." in k}
    moved = {name for name, each in inside.items() if each.grad is not None and each.grad.any()}
    assert moved == {name for name in inside if ".lora_" in name}
    assert bool(moved) == (stage == "lora") and not any("vis" in name for name in moved)
    assert {len(inside[name]) for name in moved if ".lora_A" in name} <= {16}
    flat = Flattened(learner)
    assert flat.pieces(flat.weights).keys() & inside.keys() == moved


def test_lora_gradients_through_the_copied_state_match_finite_differences(shards, qwen):
    _, learner, batch = prepared("sys1", shards, **qwen, learning={"stage": "lora"})
    weights = next(
        v for k, v in learner.named_parameters() if "0.linear_attn.in_proj_qkv.lora_B" in k
    )
    one = full_example(batch)
    learner.train()(one)["bridge"].total.backward()

    step, ends = 5e-5 * weights.grad / weights.grad.norm(), []
    with torch.no_grad():
        for change in (step, -2 * step):
            weights += change
            ends.append(learner(one)["bridge"].total.item())
    assert (ends[0] - ends[1]) / 1e-4 == pytest.approx(weights.grad.norm().item(), rel=0.05)


def test_stopped_vision_gradients_reach_all_but_the_convolutions(shards):
    reached = []
    for stops in (False, True):
        _, learner, batch = prepared("sys1", shards, learning={"stop_vision_gradients": stops})
        loss_of(learner.train()(batch(16))).backward()
        reached.append({name for name, each in learner.named_parameters() if each.grad is not None})
    convolutions = {name for name in reached[0] if ".vision." in name}
    assert convolutions and reached[1] == reached[0] - convolutions


def test_a_frozen_backbone_reads_each_example_once(shards, qwen):
    _, learner, batch = prepared("sys1", shards, **qwen)
    passes = []
    learner.train().network.backbone.reader.language.register_forward_hook(
        lambda *_: passes.append(1)
    )
    first, count = loss_of(learner(batch(4))), len(passes)
    assert loss_of(learner(batch(4))) == first and len(passes) == count > 0


def test_loaders_give_the_same_batches_in_order(shards):
    card = prepared("sys1", shards)[0]

    def tensors(loaders):
        examples, found = Sys1Examples(shards, card, loaders), []
        for batch in map_in_processes(
            lambda seed: examples.batch(card, np.random.default_rng(seed), 96, slice(None)),
            3,
            loaders,
        ):
            map_arrays(batch, found.append)
        return found

    assert all(torch.equal(*pair) for pair in zip(tensors(0), tensors(2), strict=True))


@pytest.mark.parametrize(
    "backbone", ["qwen", pytest.param("smolvlm", marks=pytest.mark.slow)], indirect=True
)
def test_a_backbone_takes_a_batch_in_one_pass_with_the_loss_of_one_at_a_time(shards, backbone):
    _, learner, batch = prepared("sys1", shards, **backbone, learning={"stage": "lora"})
    reader, examples, passes = learner.train().network.backbone.reader, batch(4), []
    assert len({len(reader.script(x).ids) for x in examples.prompts.inputs.prompts}) > 1
    reader.language.register_forward_hook(lambda *_: passes.append(1))
    trained = [each for name, each in learner.named_parameters() if ".lora_" in name]

    def gradient():
        found = torch.autograd.grad(loss := loss_of(learner(examples)), trained, allow_unused=True)
        return loss, torch.cat([each.flatten() for each in found if each is not None])

    together = gradient()
    assert len(passes) == 2  # the prompts, and the rows that continue them
    learner.recomputable()
    apart = gradient()
    assert len(passes) > 2 + 4
    assert together[0].item() == pytest.approx(apart[0].item(), rel=1e-4)
    assert (together[1] - apart[1]).norm() < 1e-3 * apart[1].norm()
