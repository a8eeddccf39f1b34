# For one of Rollyard's own arms, as openpi's DROID example calls its server. A row holds joint
# velocities, of which 1 is 0.2 rad in a step of 1/15 s. DROID's arm is a Panda.
images: {observation/exterior_image_1_left: front, observation/wrist_image_left: wrist}
image_size: 224
state: {observation/joint_position: [joints], observation/gripper_position: [gripper]}
actions:
  space: joint_delta
  rotation_scale: 0.2
  spacing: 0.0666667
  rows: 8
  clip: 1
  open: 0
  closed: 1
  binary_gripper: true
