# 2 × 8 A100 80 GB, up to 20 CPU workers, and a robot node. For KubeRay 1.6 or later.
# Set the image, make the secret rollyard-s3 with the AWS_* variables, and label the robot's machine
# rollyard-role=robot. KubeRay keeps the token in a secret with the cluster's name.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rollyard
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams: {num-cpus: "0", resources: '"{\"rig:bench\": 1}"'}
    template:
      spec:
        containers:
          - &ray
            name: ray
            image: rollyard:latest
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
      rayStartParams: {num-cpus: "0"}
      labels: {rollyard-role: robot}
      template:
        spec:
          hostNetwork: true
          dnsPolicy: ClusterFirstWithHostNet
          nodeSelector: {rollyard-role: robot}
          containers:
            - <<: *ray
              resources: {limits: {cpu: "4", memory: 8Gi}}
