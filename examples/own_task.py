"""A task of your own, on Rollyard's table and arm. From this folder:

rollyard check own_task:Point
rollyard collect --task own_task:Point --episodes 20 --out out/point
"""

import numpy as np

import rollyard

CLOSE_ENOUGH = 0.02  # m across the table, between the fingertips and the object's centre
LOW_ENOUGH = 0.13  # m above that centre
NUDGE = 0.01  # m that the object may move
GAP = 0.035  # m that the teacher keeps above an object
STEP = 0.02  # m between waypoints, which are 0.1 s apart


class Point(rollyard.Task):
    rule = "The closed hand stays just above the named object, which has not moved."

    def draw(self, draw: rollyard.Draw) -> rollyard.SceneCase:
        """All chance comes from `draw`, so that a case is the same on every worker."""
        while True:
            scene = draw.scene()
            names = [each.description for each in scene.objects]
            target = draw.random.integers(len(names))
            if names.count(names[target]) == 1:
                return draw.case(scene, f"Point at the {names[target]}.", referents=[target])

    def progress(
        self, case: rollyard.SceneCase, measured: rollyard.ArmTrack, truth: rollyard.TruthTrack
    ) -> np.ndarray:
        """One number for each frame. A rollout succeeds if it is 1 all through the final hold."""
        places = truth.object_poses[:, case.goals[0].referents[0], :3]
        offsets = measured.tcp[:, 0, :3] - places
        across = np.linalg.norm(offsets[:, :2], axis=1)
        to_go = (across - CLOSE_ENOUGH).clip(0) + (offsets[:, 2] - LOW_ENOUGH).clip(0)
        closed = measured.gripper[:, 0] < 0.01
        in_place = np.linalg.norm(places - places[0], axis=1) < NUDGE
        return np.where(in_place, ((1 - to_go / 0.4).clip(0) * 3 + closed) / 4, 0)

    def teach(self, request: rollyard.Request, truth: rollyard.Truth) -> rollyard.Decision:
        """Across, clear of every object, and then down. Only a teacher may read `truth`."""
        sizes = zip(truth.assets, truth.case.scene.objects, strict=True)
        tops = truth.object_poses[:, 2] + [asset.top * each.scale for asset, each in sizes]
        target = truth.case.goals[0].referents[0]
        goal = np.append(truth.object_poses[target, :2], tops[target] + GAP)

        now = request.observation
        here = now.commanded.tcp[:3]
        if np.linalg.norm(goal - here) < 0.003 and now.state.gripper < 0.005:
            return rollyard.Decision(rollyard.Status.COMPLETE)

        path = []
        for _ in range(8):
            is_over = np.linalg.norm((goal - here)[:2]) < 0.005
            way = (goal if is_over else np.append(goal[:2], tops.max() + GAP)) - here
            here = here + way * STEP / max(np.linalg.norm(way), STEP)
            path.append(here)

        _, x, y, _ = now.commanded.tcp[3:]  # of a hand that points down
        plan = rollyard.Plan.top_down(path, yaws=2 * np.arctan2(y, x), gripper=0)
        return rollyard.Decision(rollyard.Status.EXECUTE, plan)
