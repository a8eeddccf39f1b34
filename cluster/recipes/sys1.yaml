# sys1:reference-open. The second training takes two CPU cores, and the others one GPU with 16 cores.
# First write the scanned objects: python benchmarks/scanned_objects.py YCB OUT/objects
steps:
  - collect: &plain {preset: sys1, out: $out/opengl, seed: 101, episodes: 2500, renderer: egl}
  - collect: {<<: *plain, out: $out/warp, seed: 102, episodes: 4500, renderer: warp}
  - collect: &scanned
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
      out: $out/first
      optimiser: muon
      learning_rate: 1.5e-3
      batch: 512
      steps: 40000
      time_limit: 285
      warmup_steps: 200
      checkpoint_every: 40000
      loaders: 12
      memory_gb: 64

  - collect: {<<: *plain, out: $out/more-1, seed: 106, episodes: 1200, renderer: osmesa}
  - collect: {<<: *plain, out: $out/more-2, seed: 108, episodes: 1200, renderer: osmesa}
  - collect: {<<: *scanned, out: $out/more-3, seed: 107, episodes: 2000, renderer: osmesa}
  - build: {<<: *records, stores: $out/more-1, out: $out/shards-1, general: {train: 1500}}
  - build: {<<: *records, stores: $out/more-2, out: $out/shards-2, general: {}}
  - build: {<<: *records, stores: $out/more-3, out: $out/shards-3, general: {}, refusal_share: 0.25}
  - train:
      <<: *train
      shards: [$out/shards-1, $out/shards-2, $out/shards-3]
      init: $out/first
      out: $out/second
      models: {sys1: {learning: {stop_vision_gradients: true}}}
      device: cpu
      workers: 2
      learning_rate: 5e-4
      weight_decay: 0
      batch: 128
      time_limit: 2900
      warmup_steps: 30
      checkpoint_every: 400
      loaders: 0
      memory_gb: 8

  - collect: {<<: *plain, out: $out/third-plain, seed: 214, episodes: 1280}
  - collect: {<<: *scanned, out: $out/third-scanned, seed: 208, episodes: 1600, renderer: egl}
  # Whether to refuse is settled at the first look, and needs many scenes.
  - collect: &glances
      policy: teacher+noise=0.002
      task: {kind: pick, time_limit: 0.3}
      image_size: 128
      out: $out/glances
      seed: 215
      episodes: 1200
      renderer: egl
  - build: &planned
      <<: *records
      stores: [$out/third-plain, $out/glances]
      out: $out/third-shards
      paths: planned
      pair_share: 0.25
      general: {train: 2000}
  - build: &named {<<: *planned, stores: $out/third-scanned, out: $out/third-scanned-shards, refusal_share: 0.5, pair_share: 0.5, general: {}}
  - train: &third
      <<: *train
      shards: [$out/third-shards, $out/third-scanned-shards]
      init: $out/second
      out: $out/third
      learning_rate: 7e-4
      weight_decay: 0.1
      steps: 2400
      warmup_steps: 100

  - collect: {<<: *plain, out: $out/last, seed: 222, episodes: 800}
  - collect: {<<: *scanned, out: $out/last-scanned, seed: 223, episodes: 1400, renderer: egl}
  - collect: {<<: *glances, out: $out/last-glances, seed: 224, episodes: 2400}
  - build: {<<: *planned, stores: [$out/last, $out/last-glances], out: $out/last-shards}
  - build: {<<: *named, stores: $out/last-scanned, out: $out/last-scanned-shards}
  - train:
      <<: *third
      shards: [$out/last-shards, $out/last-scanned-shards]
      init: $out/third
      out: $out/sys1-open
      seed: 1
      steps: 4200
      time_limit: 330
