# The model of world-tasks.yaml against the simulator: three policies on four tasks, with 200 rollouts a pair.
# It has seen rollouts of the second policy alone. Run this from the checkout, after training the third:
#   python benchmarks/cloned_policy.py OUT/episodes --out OUT/cloned --device cuda
# benchmarks/models/cloned is the one that the benchmarks measured.
steps:
  - evaluate: &run
      task: [pick, place, drawer, carry]
      policy: [sys1:reference, sys1:$out/sys1, "benchmarks.cloned_policy:Cloned#$out/cloned/policy.yaml"]
      trials: 800
      seed: 24
      image_size: 96
      device: cuda
      out: $out/in-sim
  - evaluate: {<<: *run, env: "world:$out/world", out: $out/in-world}
  - calibrate:
      world: $out/world
      stores: [$out/new, $out/new-failures]
      runs: [$out/in-sim, $out/in-world]
      out: $out/world/calibration
      device: cuda
