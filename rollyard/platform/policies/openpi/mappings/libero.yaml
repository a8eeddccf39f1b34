# For `--env libero:`, as openpi's LIBERO example calls its server.
images: {observation/image: image, observation/wrist_image: image2}
drawn_at: 256
image_size: 224
state: {observation/state: [robot0_eef_pos, robot0_eef_axis_angle, robot0_gripper_qpos]}
actions: {space: native, rows: 5}
