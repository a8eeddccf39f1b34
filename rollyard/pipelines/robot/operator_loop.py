"""One stretch of an operator's work on a run: reset, trial and record, over and over."""

from contextlib import suppress

import numpy as np

from rollyard.pipelines.robot.frozen import Frozen
from rollyard.pipelines.robot.systems import Systems
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import console, warn
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.evaluation.rig_run import Attempt, RigRun, add_attempt
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.storage.files import read_record, write_atomically
from rollyard.platform.storage.output import Output
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.real.cases import layout_of, start_of
from rollyard.platform.worlds.real.client import Client, Stopped
from rollyard.platform.worlds.real.control.moves import travel
from rollyard.platform.worlds.real.operator import Operator, Paused
from rollyard.platform.worlds.real.stops import LATCHING, OF_THE_POLICY, Cause, LeaseError, Stop
from rollyard.platform.worlds.real.world import RealWorld

_LEAST_GRIP = 0.003  # m: fingers that are closer hold nothing
_MISHAPS = 5  # in a row, after which a twin's script gives up


class _UnderWay(Config):
    """On the disk while the arm moves, so that even a killed job's attempt is recorded."""

    format_version: int = 1
    number: int
    trial: int
    take: str
    operator: str
    at: float


class OperatorLoop:
    def __init__(
        self,
        frozen: Frozen,
        run: RigRun,
        attempts: Output,
        systems: Systems,
        client: Client,
        operator: Operator,
    ) -> None:
        self._frozen, self._run, self._attempts = frozen, run, attempts
        self._systems, self._client, self._operator = systems, client, operator
        self._marker = run.store.root / ".under-way"
        self._grasp: np.ndarray | None = None  # where the thing in the gripper was picked up

    def work(self) -> None:
        if self._marker.is_file():
            self._record_loss(Cause.CLIENT_LOST, "the job was killed")
        for trial in self._run.to_run:
            mishaps = 0
            while not self._try(trial):
                if (mishaps := mishaps + 1) == _MISHAPS and not self._operator.present:
                    raise RollyardError(
                        f"The twin stopped {_MISHAPS} times in a row. If this machine is too busy "
                        "to keep time, free it or raise the rig's time-outs, and run this again."
                    )

        if self._client.station.standing(self._client.rig).armed:
            with suppress(Stopped):
                self._go_to_start(self._frozen.cases[0])

    def _try(self, trial: int) -> bool:
        """Whether the trial is now finished."""
        client, frozen, protocol = self._client, self._frozen, self._run.protocol
        index, policy = protocol.trials[trial]
        case, number = frozen.cases[index], len(self._attempts.commits)
        try:
            self._operator.arm()
            self._go_to_start(case)
        except Stopped as stopped:
            warn(f"On its way to the start: {stopped}")
            return False

        self._systems.warm_up(policy, case)
        reference = self._reference(case)
        console.print(f"Trial {trial + 1} of {len(protocol.trials)}")
        self._operator.confirm(
            f"The arm is idle. Lay out, from the middle of its base:\n{layout_of(case)}\n"
            "Then stand clear.",
            "go",
        )
        frozen.require_unchanged(protocol, client.station.open(client.ticket, frozen.image_size))
        if not client.station.standing(client.rig).armed:
            return False
        if client.rig.twin:
            client.station.stage(client.ticket, case, frozen.catalogue, number + 1)

        take, now = stable_id(client.ticket, number), client.clock.epoch()
        note = _UnderWay(
            number=number, trial=trial, take=take, operator=self._operator.name, at=now
        )
        write_atomically(self._marker, note.model_dump_json().encode())
        world = RealWorld(client, case, self._frozen.tasks[case.task], take, reference)
        try:
            ask = self._systems.ask(policy, world)
            episode = world.run(ask, frozen.policies[policy].name, frozen.rules)
        except Stopped as stopped:
            self._record_loss(stopped.stop.cause, stopped.stop.detail)
            return False
        except BaseException as error:
            self._abandon(error)
            raise
        return self._record(trial, world, episode)

    def _go_to_start(self, case: SceneCase) -> None:
        grasp, self._grasp, start = self._grasp, None, start_of(case)
        self._client.perform("reset", lambda at: travel(at, start.tcp, start.gripper, grasp))

    def _reference(self, case: SceneCase) -> np.ndarray | None:
        """A drawing of the object's model."""
        if not case.goals[0].pictured:
            return None
        simulation = Simulation(case, self._frozen.catalogue)
        return renderer_of("osmesa").portrait(simulation, case.goals[0].referents[0])

    def _record(self, trial: int, world: RealWorld, episode: Episode) -> bool:
        closed = is_closing(world.case.scene.rig.gripper.stroke, episode.executed.gripper[-1, 0])
        if world.stop:
            warn(f"The rig stopped ({world.stop}).")
        elif closed and episode.measured.gripper[-1, 0] > _LEAST_GRIP:
            self._grasp = episode.measured.tcp[episode.info.frames_of("close")[-1], 0]

        began = world.frames[0].observed_at
        attempt = Attempt(
            trial=trial,
            operator=self._operator.name,
            counted=self._counts(world.stop, episode),
            stop=world.stop,
            observed_at=tuple(each.observed_at for each in world.frames),
            plan_start=tuple(began + each.plan_start for each in episode.info.rounds),
            arrived_at=tuple(world.arrivals),
        )
        add_attempt(self._attempts, attempt, episode)
        self._marker.unlink()
        return attempt.counted

    def _counts(self, stop: Stop | None, episode: Episode) -> bool:
        if not stop or episode.info.outcome is not Outcome.STOPPED or stop.cause in OF_THE_POLICY:
            return True
        if stop.cause is Cause.LATE_PLAN:
            return episode.conduct.latencies[-1] > self._frozen.config.sys0.max_age
        if stop.cause in LATCHING and self._operator.present:
            with suppress(Paused):
                return self._operator.agrees("Was it the arm's own movement that led to this stop?")
        return False

    def _abandon(self, error: BaseException) -> None:
        """The arm is stopped first, and the attempt recorded after."""
        cause = Cause.INTERRUPTED if isinstance(error, KeyboardInterrupt) else Cause.CLIENT_LOST
        detail = "Ctrl-C" if cause is Cause.INTERRUPTED else f"the job failed: {error}"
        try:
            self._client.station.halt(self._client.ticket, cause, detail)
        except LeaseError:
            cause, detail = Cause.RIG_LOST, str(error)
        self._record_loss(cause, detail)

    def _record_loss(self, cause: Cause, detail: str) -> None:
        """An attempt that left no episode. The rig's own account of it comes first."""
        note = read_record(_UnderWay, self._marker)
        if note.number == len(self._attempts.commits):
            stop = Stop(cause=cause, detail=detail, take=note.take, at=note.at)
            with suppress(LeaseError):
                stop = self._client.station.last_stop(self._client.rig, note.take) or stop
            attempt = Attempt(trial=note.trial, operator=note.operator, counted=False, stop=stop)
            add_attempt(self._attempts, attempt, None)
            warn(f"Trial {note.trial + 1} was cut off ({stop}). It is to be run again.")
        self._marker.unlink()
