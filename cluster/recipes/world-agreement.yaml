# The model of world-tasks.yaml against the simulator: three policies on four tasks, with 200 rollouts a pair.
# It has seen no rollout of the first. Run this from the checkout, with that recipe's --out.
# benchmarks/models/cloned was trained on the first scenes of that recipe:
#   python benchmarks/cloned_policy.py OUT/episodes --out benchmarks/models/cloned --device cuda
steps:
  - evaluate: &run
      task: [pick, place, drawer, carry]
      policy: [sys1:reference, sys1:$out/small, "benchmarks.cloned_policy:Cloned#benchmarks/models/cloned/policy.yaml"]
      trials: 800
      seed: 28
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
