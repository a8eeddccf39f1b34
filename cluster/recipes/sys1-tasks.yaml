# One Sys1 for all nine tasks, which refuses what it should and needs no detector, on one GPU.
steps:
  - collect: {preset: sys1, out: $out/pick, seed: 111, episodes: 2200, renderer: egl}
  - collect: &others
      task:
        - &pushed {kind: place, hold_time: 0.4, noise: 0.008, noise_share: 0.6}
        - {<<: *pushed, kind: stack}
        - {<<: *pushed, kind: sweep}
        - {<<: *pushed, kind: drawer}
        - {<<: *pushed, kind: insert, noise: 0.006}
        - {<<: *pushed, kind: handover}
        - {<<: *pushed, kind: carry}
      image_size: 128
      out: $out/others
      seed: 112
      episodes: 4200
      renderer: egl
  - collect: {<<: *others, task: {<<: *pushed, kind: tidy}, out: $out/tidy, seed: 113, episodes: 176}
  - build: &records
      stores: $out/pick
      out: $out/pick-shards
      clips: false
      refusal_share: 1
      pair_share: 0.25
      replay_share: 0.005
      general: {train: 3000}
  - build:
      <<: *records
      stores: [$out/others, $out/tidy]
      out: $out/other-shards
      refusal_share: 0.2
      general: {}
  - train:
      model: sys1
      shards: [$out/pick-shards, $out/other-shards]
      init: reference-open
      preset: gpu
      models: {sys1: {detector: ""}}
      out: $out/sys1
      optimiser: muon
      learning_rate: 1.5e-3
      batch: 512
      steps: 12000
      warmup_steps: 200
      checkpoint_every: 12000
      loaders: 14
      memory_gb: 64
  - evaluate: &run
      task: [pick, place, stack, sweep, drawer, insert, tidy, handover, carry]
      policy: sys1:$out/sys1
      trials: 900
      out: $out/run
      device: cuda
      renderer: egl
  - evaluate: {<<: *run, task: pick, suite: abstain, trials: 400, out: $out/abstain}
