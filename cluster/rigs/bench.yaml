# A template for a real rig. Every serial number, name and pose here is a placeholder.
name: bench  # its machine needs the Ray resource rig:bench

arm:
  serial: Rizon4-000000
  model: Rizon4
  interfaces: [192.0.2.1]  # this machine's address on the arm's network
  tool: Gripper  # Flexiv Elements, Settings, Tool
  T_flange_tcp: [0, 0, 0.2, 1, 0, 0, 0]
  table_height: 0

gripper:
  device: Gripper  # Flexiv Elements, Settings, Device
  stroke: 0.1
  finger_length: 0.075
  speed: 0.1
  force: 20

cameras:
  wrist:
    serial: "000000000001"
    fovy: 0.95
    T_mount_optical: [0.075, 0, -0.11, 0.6954, 0.1284, -0.1284, -0.6954]
  front:
    serial: "000000000002"
    fovy: 0.72
    T_mount_optical: [1.0816, 0, 0.5528, 0.2988, -0.6409, -0.6409, 0.2988]
    # calibration: front_camera_info.yaml

limits:
  workspace_low: [0.3, -0.33, 0]
  workspace_high: [0.78, 0.33, 0.45]
