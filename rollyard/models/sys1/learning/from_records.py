"""The request that a shard's record stands for."""

from collections.abc import Sequence

from rollyard.models.sys1.channels import state_numbers
from rollyard.models.sys1.request import (
    Block,
    ChannelBlock,
    ImageBlock,
    OutputSchema,
    Question,
    StateBlock,
    Sys1Request,
    TextBlock,
    TransitionBlock,
)
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.records.record import Inputs
from rollyard.platform.records.shard import Shard


def request_of(
    shard: Shard,
    inputs: Inputs,
    questions: Sequence[Question] = (),
    robot: Embodiment | None = None,
) -> Sys1Request:
    """A B or G record brings its own question. With `robot`, it holds that one's channels."""
    now, frame = inputs.observed_until, inputs.frame
    context: list[Block] = [TextBlock(note, "note") for note in inputs.notes]
    if inputs.instruction:
        context.append(TextBlock(inputs.instruction))
    if inputs.reference is not None:
        context.append(ImageBlock(shard.pictures[inputs.reference], role="reference"))
    if inputs.picture is not None:
        context.append(ImageBlock(shard.pictures[inputs.picture]))

    if frame is not None:
        assert shard.measured and shard.executed
        context += [
            ImageBlock(shard.views[name][frame], name, camera=camera, timestamp=now)
            for name, camera in shard.cameras_at(frame).items()
        ]
        state, commanded = shard.measured.at(frame), shard.executed.at(frame).gripper
        if state.tcp.shape == (7,):
            context.append(StateBlock(state.tcp.tolist(), state.gripper, commanded, timestamp=now))
        if robot:
            context.append(
                ChannelBlock(tuple(state_numbers(robot, state)), robot.key, timestamp=now)
            )
        context += [
            TransitionBlock(s.state, s.requested, s.executed, s.result, timestamp=s.time)
            for s in inputs.history
        ]

    own = [Question(inputs.question, inputs.candidates)] if inputs.candidates else []
    schema = OutputSchema(trajectory=inputs.output_schema == "trajectory")
    return Sys1Request(tuple(context), (*own, *questions), schema, delay=inputs.plan_start - now)
