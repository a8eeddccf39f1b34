# 2 × 8 A100 80 GB, up to 20 CPU workers, and a robot node. For KubeRay 1.6 or later.
# Build cluster/Dockerfile, push it, and put its name in place of REGISTRY/rollyard. Make the secret
# rollyard-s3 with the AWS_* variables, and label the robot's machine rollyard-role=robot.
# The GPU nodes need NVIDIA's driver 580 or later, for CUDA 13.
# KubeRay keeps the token in a secret with the cluster's name.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rollyard
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - &ray
            name: ray
            image: REGISTRY/rollyard
            imagePullPolicy: IfNotPresent
            envFrom: [{secretRef: {name: rollyard-s3}}]
            resources: {limits: {cpu: "8", memory: 32Gi}}
  workerGroupSpecs:
    - groupName: a100
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - <<: *ray
              resources: {limits: {cpu: "88", memory: 900Gi, nvidia.com/gpu: "8"}}
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 20
      rayStartParams: {}
      template:
        spec:
          containers:
            - <<: *ray
              resources: {limits: {cpu: "30", memory: 56Gi}}
    - groupName: robot
      replicas: 1
      minReplicas: 1
      maxReplicas: 1
      rayStartParams: {num-cpus: "0", resources: '"{\"rig:bench\": 1}"'}
      labels: {rollyard-role: robot}
      template:
        spec:
          hostNetwork: true
          dnsPolicy: ClusterFirstWithHostNet
          nodeSelector: {rollyard-role: robot}
          containers:
            - <<: *ray
              resources: {limits: {cpu: "4", memory: 8Gi}}
              env:
                - {name: RAY_worker_niceness, value: "0"}  # the watchdog must not wait for other work
                - {name: XDG_STATE_HOME, value: /state}
              securityContext: {privileged: true}  # to open the cameras
              volumeMounts:
                - {name: devices, mountPath: /dev}
                - {name: state, mountPath: /state}
          volumes:
            # A RealSense camera is both a USB and a video device, and gets new ones when it resets.
            - {name: devices, hostPath: {path: /dev}}
            # A latched stop must outlast the pod.
            - {name: state, hostPath: {path: /var/lib/rollyard, type: DirectoryOrCreate}}
