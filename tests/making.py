"""Episodes and stores made in this process, without Ray."""

from rollyard.pipelines.data.collect import CollectConfig
from rollyard.pipelines.parts_job import manifest_of
from rollyard.platform.core.world import Teacher
from rollyard.platform.failures.choice import replay_job
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.loop import Lane, roll_out, roll_out_one
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.storage.episodes import EpisodeStore, pack_episodes
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.world import SimWorld

PLAIN = {"approach_share": 0, "keep_out_share": 0, "change_share": 0, "troubles": {}}


def cases(count, catalogue=None, task=None, **scene):
    config = SceneConfig(task=task or {}, **scene)
    listed = CaseList((config,), "test", config.model_dump_json())
    return listed.cases(catalogue or Catalogue(), range(count))


def run(case, policy=None, catalogue=None, draw=False, renderer="osmesa"):
    world = SimWorld(catalogue or Catalogue(), renderer_of(renderer) if draw else None)
    name = "student" if policy else "teacher"
    return roll_out_one(policy or Teacher(world), name, world, case)


def served(responder, cases, draw=False, **rules):
    world = SimWorld(Catalogue(), renderer_of("osmesa") if draw else None)
    lane = Lane(world, lambda requests: lambda: responder.respond(requests))
    return roll_out([lane], "student", cases, 8, Rules(**rules))


def manifest(root, **settings):
    return manifest_of("episodes", "collect", CollectConfig(out=root, **settings), {})


def store_of(root, *parts):
    """A finished store with one part for each list of episodes."""
    with open_output(root, manifest(root)) as output:
        start = 0
        for episodes in parts:
            units = range(start, start := start + len(episodes))
            output.commit(write_part(root, units, pack_episodes(episodes)))
        return output.finish()


def replayer(root, **settings):
    summaries = EpisodeStore(root).summaries()
    return replay_job(root, summaries, ReplayConfig(**settings), "osmesa").start()
