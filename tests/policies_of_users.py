"""Policies as users write them, sound and otherwise."""

import os
import time
import zlib

import numpy as np

from rollyard import Decision, Plan, Status


class Counting:
    """Its moves follow from its memory and from every part of the request."""

    def __init__(self):
        self.rounds = {}

    def decide(self, requests):
        return [self.one(request) for request in requests]

    def one(self, request):
        now = request.observation
        self.rounds[request.rollout] = self.rounds[request.rollout] + 1 if request.history else 0
        if self.rounds[request.rollout] == 4:
            return Decision(Status.COMPLETE)

        facts = [request.instruction, request.notes, request.plan_start, request.cameras]
        facts += [[each.executed[-1].tcp.tolist() for each in request.history]]
        pixels = b"".join(view.tobytes() for view in now.views.values())
        step = np.random.default_rng(zlib.crc32(repr(facts).encode() + pixels)).normal(0, 0.01, 3)
        return Decision(Status.EXECUTE, Plan.top_down([now.commanded.tcp[:3] + step], 0, 0.1))


class Faulty(Counting):
    """In its third round, it does what the instruction's first word says."""

    def one(self, request):
        decision = super().one(request)
        match request.instruction.split()[0] if len(request.history) == 2 else "":
            case "hang":
                time.sleep(1e6)
            case "dawdle":
                time.sleep(4)
            case "spin":
                sum(range(10**15))  # and never lets go of the interpreter's lock
            case "raise":
                raise KeyError("no such view")
            case "exit":
                os._exit(3)
            case "quit":
                os._exit(1)  # the status of a process that its watchdog ended
            case "nan":
                decision.plan.tcp[0, 0] = np.nan
            case "shape":
                return Decision(Status.EXECUTE, Plan([0.1], np.zeros(7), [0]))
            case "text":
                return "go left"
        return decision


class Stateless(Faulty):
    def one(self, request):
        self.rounds[request.rollout] = len(request.history) - 1
        return super().one(request)


class Diverged:
    def decide(self, requests):
        return [Decision(Status.EXECUTE, Plan.top_down([[np.nan] * 3], 0, 0))] * len(requests)


class Silent:
    def decide(self, requests):
        pass


class Needy(Counting):
    def __init__(self, weights):
        pass


class Holding:
    """It keeps any number of arms where they are."""

    def decide(self, requests):
        states = (each.observation.commanded for each in requests)
        plans = (Plan(np.array([0.4]), x.tcp[None], np.array([x.gripper])) for x in states)
        return [Decision(Status.EXECUTE, plan) for plan in plans]
