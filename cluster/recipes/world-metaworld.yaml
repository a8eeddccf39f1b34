# A world model of Meta-World's MT10 against the benchmark itself, over three policies.
# It goes on from metaworld.yaml, with the same --out. The model sees rollouts of the weakest policy alone.
steps:
  - train: &sys1 {model: sys1, shards: $out/shards, out: $out/weak, preset: gpu, seed: 1, steps: 400}
  - train: {<<: *sys1, out: $out/middling, seed: 2, steps: 1200}
  - collect:
      env: "metaworld:MT10"
      policy: sys1:$out/weak
      out: $out/student
      episodes: 1000
      seed: 1
      device: cuda
      renderer: egl
  - build:
      stores: [$out/episodes, $out/failures, $out/student]
      out: $out/clips
      rate: 20
      records: false
      failure_share: 0.99
      replay_share: 0
      clip_future: 32
  - train:
      model: world
      shards: $out/clips
      out: $out/evaluator
      preset: gpu,uncalibrated
      steps: 4000
      memory_gb: 40
      checkpoint_every: 4000
  - evaluate: &run
      env: "metaworld:MT10"
      policy: [sys1:$out/sys1, sys1:$out/middling, sys1:$out/weak]
      trials: 500
      out: $out/in-benchmark
      device: cuda
      renderer: egl
  - evaluate: {<<: *run, env: "world:$out/evaluator", starts: $out/in-benchmark, out: $out/in-world}
  - calibrate:
      world: $out/evaluator
      stores: [$out/held-out, $out/held-out-failures]
      runs: [$out/in-benchmark, $out/in-world]
      out: $out/evaluator/calibration
      device: cuda
