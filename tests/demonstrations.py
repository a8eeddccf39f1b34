"""Demonstrations of robosuite's Lift, recorded and drawn by robosuite in robomimic's layout.

Run it as a script: robosuite chooses its GL library when it is imported.
"""

import gc
import json
import sys

import h5py
import numpy as np
import robosuite

CAMERA, SIZE, STEPS = "agentview", 48, 52


def scripted(step, seen):
    above = seen["cube_pos"] - seen["robot0_eef_pos"] + (0, 0, 0.07 * (step < 14))
    move = (0, 0, 0.6) if step >= 36 else (above / 0.03).clip(-1, 1) * (step < 30)
    return np.array([*move, 0, 0, 0, 1 if step >= 30 else -1], float)


def restart(env, scene, state):
    """As robosuite's recorder begins an episode, and as robomimic begins its playback."""
    env.reset_from_xml_string(scene)
    env.sim.reset()
    env.sim.set_state_from_flattened(state)
    env.sim.forward()


def record(path, count):
    gc.disable()  # collecting the GL context of an earlier reset would end robosuite's drawing
    np.random.seed(0)  # noqa: NPY002
    controller = robosuite.load_composite_controller_config(robot="Panda")
    arguments = {"robots": ["Panda"], "controller_configs": controller, "control_freq": 20}
    settings = json.dumps({"env_name": "Lift", "type": 1, "env_kwargs": arguments})
    cameras = {"camera_names": CAMERA, "camera_heights": SIZE, "camera_widths": SIZE}
    env = robosuite.make("Lift", ignore_done=True, **arguments, **cameras)

    with h5py.File(path, "w") as file:
        file.create_group("data").attrs["env_args"] = settings
        for index in range(count):
            env.reset()
            scene = env.sim.model.get_xml()
            restart(env, scene, env.sim.get_state().flatten())
            seen, rows = env._get_observations(force_update=True), []
            for step in range(STEPS):
                row = {f"obs/{k}": v for k, v in seen.items() if "state" not in k}
                row[f"obs/{CAMERA}_image"] = seen[f"{CAMERA}_image"][::-1]
                row |= {"states": env.sim.get_state().flatten(), "actions": scripted(step, seen)}
                seen, reward, *_ = env.step(row["actions"])
                rows.append(row | {"rewards": reward, "dones": int(reward)})

            demo = file.create_group(f"data/demo_{index}")
            demo.attrs["model_file"] = scene.replace(robosuite.__path__[0], "/elsewhere/robosuite")
            for name in rows[0]:
                demo[name] = np.array([row[name] for row in rows])


def cube_heights(path):
    """Of each demonstration, from its first state and its actions alone, with no feedback."""
    with h5py.File(path) as file:
        settings = json.loads(file["data"].attrs["env_args"])
        headless = {"has_offscreen_renderer": False, "use_camera_obs": False, "ignore_done": True}
        env, heights = robosuite.make("Lift", **settings["env_kwargs"], **headless), {}
        for name, demo in file["data"].items():
            restart(env, demo.attrs["model_file"], demo["states"][0])
            heights[name] = [env.step(action)[0]["cube_pos"][2] for action in demo["actions"]]
    return heights


if __name__ == "__main__":
    if sys.argv[1] == "record":
        record(sys.argv[2], 2)
    else:
        print(json.dumps(cube_heights(sys.argv[2])))
