# The model of world-tasks.yaml against the simulator: three policies on four tasks, with 200 rollouts a pair.
# Of these, it has seen rollouts of the third alone. Run this from the checkout, with that recipe's --out.
# benchmarks/models/cloned was trained on the first scenes of that recipe:
#   python benchmarks/cloned_policy.py OUT/episodes --out benchmarks/models/cloned --device cuda
steps:
  - build: {stores: $out/fresh, out: $out/fresh-records, clips: false, paths: planned, replay_share: 0}
  - train:
      model: sys1
      shards: $out/fresh-records
      out: $out/small
      preset: gpu
      models: {sys1: {mentions: true}}
      optimiser: muon
      learning_rate: 1.5e-3
      steps: 2000
      checkpoint_every: 2000
      seed: 2
  - evaluate: &run
      task: [pick, place, drawer, carry]
      policy: [sys1:reference, sys1:$out/small, "benchmarks.cloned_policy:Cloned#benchmarks/models/cloned/policy.yaml"]
      trials: 800
      seed: 27
      image_size: 96
      device: cuda
      out: $out/in-sim
  - evaluate: {<<: *run, env: "world:$out/world", out: $out/in-world}
  - calibrate:
      world: $out/world
      stores: [$out/new, $out/new-failures]
      runs: [$out/in-sim, $out/in-world]
      out: $out/world/calibration
      replays: 200
      device: cuda
