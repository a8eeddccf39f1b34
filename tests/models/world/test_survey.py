"""The survey, on video that SciPy draws of a camera which slides and turns over a floor."""

import numpy as np
import torch
from scipy import ndimage

from rollyard.models.world.survey import Survey, origins

SIDE, SHIFT, TURN = 24, 0.35, 0.25  # px; half views and radians for a command of 1
PIXELS = np.stack(np.meshgrid(*[(2 * np.arange(SIDE) + 1) / SIDE - 1] * 2))  # x and y


def placed(command, points, back=False):
    """Points of the view `[2, H, W]` on the floor, or the reverse."""
    shift, angle = SHIFT * command[:2, None, None], TURN * command[2]
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if back:
        return np.einsum("ji,jhw->ihw", turn, points - shift)
    return np.einsum("ij,jhw->ihw", turn, points) + shift


def flight(random):
    """Three chunks' commands, and their frames `[3, 1, 4, 3, H, W]`."""
    floor = 6 * ndimage.gaussian_filter(random.normal(size=(3, 64, 64)), (0, 3, 3))
    commands = random.uniform(-0.7, 0.7, 3) + random.uniform(-0.4, 0.4, (3, 3)).cumsum(axis=0)

    def seen(command):
        rows = 32 + 12 * placed(command, PIXELS)[::-1]
        return [ndimage.map_coordinates(each, rows, order=1) for each in floor]

    ways = np.linspace(commands[[0, 0, 1]], commands, 5, axis=1)[:, 1:]
    return commands, np.array([[[*map(seen, way)]] for way in ways])


def test_it_learns_from_video_alone_where_a_moving_cameras_pixels_were():
    random = np.random.default_rng(0)
    flights = zip(*(flight(random) for _ in range(96)), strict=True)
    commands, frames = (torch.tensor(np.array(each)).float() for each in flights)

    torch.manual_seed(0)
    survey, steps = Survey(3), 200
    optimiser = torch.optim.Adam(survey.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, steps)
    for _ in range(steps):
        picks = torch.randint(16, len(frames), (8,))
        optimiser.zero_grad()
        survey.error(commands[picks], frames[picks]).mean().backward()
        optimiser.step()
        schedule.step()

    new = commands[:16]
    found = origins(survey(new, frames[:16, 0, :, -1]).detach(), (SIDE, SIDE))[:, 0, 0, :2].numpy()
    true = np.array(
        [[placed(x[k], placed(x[2], PIXELS), back=True) for k in (1, 0)] for x in new.numpy()]
    )
    off, moved = (np.linalg.norm(each - true, axis=2).mean((0, 2, 3)) for each in (found, PIXELS))
    assert (off < 0.1 * moved).all()  # in the last frame, and in the first
