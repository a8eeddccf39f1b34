# For `--env aloha:`, as openpi's ALOHA simulation example calls its server, which has its own prompt.
images: {images > cam_high: top}
drawn_at: 480
image_size: 224
channels_first: true
state: {state: [left_joints, left_gripper, right_joints, right_gripper]}
prompt: null
actions: {space: native, rows: 10}
