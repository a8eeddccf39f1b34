# One Sys1 for all nine tasks, which refuses what it should and needs no detector, on one GPU.
steps:
  - collect: {preset: sys1, out: $out/pick, seed: 111, episodes: 3000, renderer: egl}
  - collect:
      task: [place, stack, sweep, drawer, insert, tidy, handover, carry]
      image_size: 128
      out: $out/others
      seed: 112
      episodes: 6400
      renderer: egl
  - build: &records
      stores: $out/pick
      out: $out/pick-shards
      clips: false
      refusal_share: 1
      replay_share: 0.01
      general: {train: 6000}
  - build: {<<: *records, stores: $out/others, out: $out/other-shards, refusal_share: 0.25, general: {}}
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
      checkpoint_every: 4000
      loaders: 12
      memory_gb: 64
  - evaluate: &run
      task: [pick, place, stack, sweep, drawer, insert, tidy, handover, carry]
      policy: sys1:$out/sys1
      trials: 900
      out: $out/run
      device: cuda
      renderer: egl
  - evaluate: {<<: *run, task: pick, suite: abstain, trials: 400, out: $out/abstain}
