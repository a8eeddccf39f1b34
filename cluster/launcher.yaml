# 2 × 8 A100 80 GB and up to 20 CPU workers on AWS. Before the first start:
# - Build cluster/Dockerfile, push it, and put its name in place of REGISTRY/rollyard. Set the region.
# - Make the instance profile rollyard-worker, which may read and write the bucket.
# - Make rollyard-head, which may also use EC2 and has iam:PassRole for the workers' role.
#   ray get-auth-token --generate && RAY_AUTH_MODE=token ray up cluster/launcher.yaml
# A robot's machine joins by itself, with the token:
#   RAY_AUTH_MODE=token RAY_worker_niceness=0 ray start --address HEAD:6379 --num-cpus 0 \
#     --labels rollyard-role=robot --resources '{"rig:NAME": 1}'
cluster_name: rollyard
max_workers: 22
provider: {type: aws, region: us-east-1}
auth: {ssh_user: ubuntu}
docker:
  image: REGISTRY/rollyard
  container_name: rollyard
  run_options: [--ulimit nofile=65536:65536, --env RAY_AUTH_MODE=token]
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      <<: &machine
        # CUDA 13 needs NVIDIA's driver 580 or later. Ray's default image is from the time of CUDA 11.
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
        BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 300}}]
        IamInstanceProfile: {Name: rollyard-worker}
      InstanceType: m6i.2xlarge
      IamInstanceProfile: {Name: rollyard-head}
  a100:
    min_workers: 2
    max_workers: 2
    resources: {CPU: 96, GPU: 8}
    node_config: {<<: *machine, InstanceType: p4de.24xlarge}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 32}
    node_config: {<<: *machine, InstanceType: c6i.8xlarge}

setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port 6379 --num-cpus 0 --disable-usage-stats
    --autoscaling-config ~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address $RAY_HEAD_IP:6379
