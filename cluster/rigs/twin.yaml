# A simulated rig to rehearse on: rollyard robot check cluster/rigs/twin.yaml
name: twin
twin: {}

arm:
  serial: Rizon4-000000
  tool: Gripper
  T_flange_tcp: [0, 0, 0.15, 1, 0, 0, 0]

gripper: {device: Gripper, stroke: 0.1, speed: 0.2}

# Placed as in the simulator's `centre` rig. Small and slow, since they are drawn in software.
cameras:
  wrist:
    serial: "000000000001"
    width: 160
    height: 128
    fps: 15
    fovy: 1.3
    T_mount_optical: [0.075, 0, -0.11, 0.6954, 0.1284, -0.1284, -0.6954]
  front:
    serial: "000000000002"
    width: 160
    height: 128
    fps: 15
    fovy: 0.78
    T_mount_optical: [1.0816, 0, 0.5528, 0.2988, -0.6409, -0.6409, 0.2988]

limits:
  workspace_low: [0.3, -0.33, 0]
  workspace_high: [0.78, 0.33, 0.45]
