# A world model of four Meta-World tasks against the benchmark itself, over three policies.
# Run it from the checkout. It needs no GPU. The model sees no rollout of the strongest policy.
steps:
  - collect: &short {env: "metaworld:MT10#benchmarks/metaworld-four-short.yaml", image_size: 48, out: $out/episodes, episodes: 400}
  - build: {stores: $out/episodes, out: $out/records, clips: false, general: {}, replay_share: 0}
  - train: &sys1
      model: sys1
      shards: $out/records
      out: $out/weak
      models: {sys1: {actions_per_round: 16}}
      learning_rate: 2e-3
      batch: 64
      steps: 60
      seed: 1
  - train: {<<: *sys1, out: $out/middling, steps: 200, seed: 2}
  - train: {<<: *sys1, out: $out/strong, steps: 700, seed: 3}

  # Demonstrations hold no failures, so the world model also learns from students.
  - train: {<<: *sys1, out: $out/clumsy, steps: 110, seed: 4}
  - collect: {<<: *short, policy: sys1:$out/weak, out: $out/by-weak, episodes: 160, seed: 1}
  - collect: {<<: *short, policy: sys1:$out/clumsy, out: $out/by-clumsy, episodes: 280, seed: 2}
  - collect: {<<: *short, policy: sys1:$out/middling, out: $out/by-middling, episodes: 280, seed: 3}
  - build:
      stores: [$out/episodes, $out/by-weak, $out/by-clumsy, $out/by-middling]
      out: $out/clips
      rate: 20
      records: false
      failure_share: 0.99
      replay_share: 0
      clip_future: 32
  - train: &world
      model: world
      shards: $out/clips
      out: $out/one-chunk
      models:
        world:
          channels: 32
          learning: {chunks: 1, own_share: 1, context_noise: 0, robust_error: true, state_weight: 6}
        judge: {channels: 16, width: 64, grounded: false}
      optimiser: muon
      learning_rate: 4e-3
      weight_decay: 0.02
      precision: bf16
      batch: 16
      steps: 100000
      time_limit: 400
      checkpoint_every: 100000
      validate_every: 100000
  - train:
      <<: *world
      init: $out/one-chunk
      out: $out/world
      models: {world: {learning: {chunks: 4, judges_own: true}}}
      learning_rate: 3e-3
      batch: 8
      time_limit: 540

  - collect: {<<: *short, env: &whole "metaworld:MT10#benchmarks/metaworld-four.yaml", policy: sys1:$out/clumsy, out: $out/new, episodes: 80, seed: 4}
  - evaluate:
      env: *whole
      policy: &policies [sys1:$out/strong, sys1:$out/middling, sys1:$out/weak]
      trials: 400
      seed: 24
      out: $out/in-benchmark
  - evaluate: {env: "world:$out/world", policy: *policies, starts: $out/in-benchmark, out: $out/in-world}
  - calibrate:
      world: $out/world
      stores: $out/new
      runs: [$out/in-benchmark, $out/in-world]
      out: $out/world/calibration
