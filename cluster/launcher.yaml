# 2 × 8 A100 80 GB and up to 20 CPU workers on AWS. Set the image and the region, then:
#   ray get-auth-token --generate && RAY_AUTH_MODE=token ray up cluster/launcher.yaml
# The nodes' instance profile must allow the bucket. A robot's machine joins by itself, with the token:
#   RAY_AUTH_MODE=token ray start --address HEAD:6379 --num-cpus 0 --labels rollyard-role=robot \
#     --resources '{"rig:NAME": 1}'
cluster_name: rollyard
max_workers: 22
provider: {type: aws, region: us-east-1}
auth: {ssh_user: ubuntu}
docker:
  image: rollyard:latest
  container_name: rollyard
  run_options: [--ulimit nofile=65536:65536, --env RAY_AUTH_MODE=token]
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.2xlarge
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 300}}]
  a100:
    min_workers: 2
    max_workers: 2
    resources: {CPU: 96, GPU: 8}
    node_config: {InstanceType: p4de.24xlarge, BlockDeviceMappings: *disk}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 32}
    node_config: {InstanceType: c6i.8xlarge, BlockDeviceMappings: *disk}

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
