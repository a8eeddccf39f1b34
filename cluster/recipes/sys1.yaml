# Both shipped Sys1 models, on one GPU with 16 cores. First write the scanned objects:
#   python benchmarks/scanned_objects.py YCB OUT/objects
steps:
  - collect: &plain {preset: sys1, out: $out/opengl, seed: 101, episodes: 2500, renderer: egl}
  - collect: {<<: *plain, out: $out/warp, seed: 102, episodes: 4500, renderer: warp}
  - collect:
      preset: sys1
      objects: $out/objects/train
      task: {objects: [3, 5], naming: {shape: 8, relation: 1, reference: 1}}
      out: $out/scanned
      seed: 103
      episodes: 4500
      renderer: warp
  - build: &records
      stores: [$out/opengl, $out/warp]
      out: $out/plain-shards
      clips: false
      refusal_share: 1
      replay_share: 0.01
      general: {train: 6000}
  - build: {<<: *records, stores: $out/scanned, out: $out/scanned-shards, refusal_share: 0.5, general: {}}
  - train: &train
      model: sys1
      shards: [$out/plain-shards, $out/scanned-shards]
      init: reference
      preset: gpu,siglip
      out: $out/sys1-open
      optimiser: muon
      learning_rate: 1.5e-3
      batch: 512
      steps: 40000
      time_limit: 430
      warmup_steps: 200
      checkpoint_every: 4000
      loaders: 12
      memory_gb: 64
  # The same network, weaned off its detector.
  - train:
      <<: *train
      shards: $out/plain-shards
      init: $out/sys1-open
      preset: gpu
      models: {sys1: {detector: ""}}
      out: $out/sys1
      learning_rate: 4e-4
      time_limit: 75
      warmup_steps: 50
      loaders: 6
