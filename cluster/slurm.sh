#!/usr/bin/env bash
# With rollyard on the PATH: sbatch cluster/slurm.sh run cluster/recipes/qwen3.5-9b.yaml --out URL
# The nodes need NVIDIA's driver 580 or later, for CUDA 13.
#SBATCH --job-name=rollyard
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=24:00:00
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_USAGE_STATS_ENABLED=0

# This script runs on the first node, and Slurm ends both steps when it exits.
head=$SLURMD_NODENAME
srun --nodes=1 --ntasks=1 --nodelist="$head" ray start --block --head --port=6379 &
others=$((SLURM_JOB_NUM_NODES - 1))
if ((others > 0)); then
  srun --nodes="$others" --ntasks="$others" --exclude="$head" \
    ray start --block --address="$head:6379" &
fi

timeout 600 python - "$head:6379" "$SLURM_JOB_NUM_NODES" <<'PYTHON'
import sys, time, ray

ray.init(sys.argv[1])
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]):
    time.sleep(1)
PYTHON

rollyard "$@" --address "$head:6379"
