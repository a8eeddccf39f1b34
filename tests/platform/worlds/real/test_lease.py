import pytest

from rollyard import RollyardError
from rollyard.platform.worlds.real.control.moves import Leg, route
from rollyard.platform.worlds.real.control.station import Station
from rollyard.platform.worlds.real.stops import Cause, LeaseError


def test_jobs_queue_in_order_and_see_who_is_ahead(bench):
    rig = bench()

    def ask(name):
        return rig.station.request(name, f"job {name}", rig.rig)

    assert not ask("b").yours and ask("b").holder.endswith(": test")
    assert ask("c").waiting == ["job b"]
    assert rig.station.standing(rig.rig).waiting == ["job b", "job c"]

    rig.job.close()
    assert not ask("c").yours and ask("b").yours
    assert ask("c").holder == "job b"


def test_a_job_that_died_in_the_queue_loses_its_place(bench):
    rig = bench()
    for name in ("dead", "alive"):
        rig.station.request(name, name, rig.rig)
    rig.job.close()
    for _ in range(10):
        assert not rig.station.request("alive", "alive", rig.rig).yours
        rig.clock.sleep(1.01)
    assert rig.station.request("alive", "alive", rig.rig).yours


def test_a_dead_holder_is_stopped_replaced_and_refused(bench):
    rig = bench(limits={"lease_time": 2}).armed()
    state = rig.client.begin("first").reading.state
    path = route(state, [Leg(state.tcp - (0, -0.2, 0, 0, 0, 0, 0), 0.1)], 0.1, rig.rig)
    rig.client.follow(path, path.times[-1])
    rig.clock.silence_heartbeats()

    began = rig.clock.now()
    while not rig.station.request("next", "next", rig.rig).yours:
        rig.clock.sleep(0.1)
    assert 1.9 <= rig.clock.now() - began <= 2.2
    assert rig.station.last_stop(rig.rig, "first").cause is Cause.CLIENT_LOST

    rig.station.open("next", 32)
    with pytest.raises(RollyardError, match="not armed"):
        rig.station.begin("next", "second")
    rig.station.arm("next")
    rig.station.begin("next", "second")
    before = len(rig.trace())
    for late in (
        lambda: rig.station.follow(rig.ticket, 0, path, path.times[-1]),
        lambda: rig.station.halt(rig.ticket, Cause.INTERRUPTED, ""),
        lambda: rig.station.arm(rig.ticket),
        lambda: rig.station.beat(rig.ticket),
        lambda: rig.station.request(rig.ticket, "first", rig.rig),
    ):
        with pytest.raises(LeaseError):
            late()
    rig.station.release(rig.ticket)
    rig.clock.sleep(0.2)
    assert len(rig.trace()) == before and rig.station.standing(rig.rig).armed
    rig.station.release("next")


def test_two_rays_on_one_machine_take_turns_too(bench):
    rig = bench()
    other = Station(rig.clock)
    standing = other.request("b", "job b", rig.rig)
    assert not standing.yours and standing.holder.endswith(": test")
    rig.job.close()
    assert other.request("b", "job b", rig.rig).yours
    other.release("b")
    assert other.standing(rig.rig).holder is None
