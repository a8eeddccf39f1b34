# For `rollyard import --mapping`: Diffusion Policy's PushT recording, as `--env pusht` has the robot.
robot: pusht
domain: sim
fps: 10
state: ["state[0:2]"]  # the pusher's position. The rest is the block's, which a policy must see for itself.
action: [action]
action_meaning: absolute
