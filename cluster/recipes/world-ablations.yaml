# What failure data teaches: three models at one small budget.
# Run it after world-trust.yaml.
steps:
  - train: &small
      model: world
      shards: $out/success-clips
      out: $out/with-none
      preset: gpu
      steps: 2000
      batch: 32
      learning_rate: 0.0015
      warmup_steps: 200
      weight_decay: 0.01
      loaders: 3
      memory_gb: 40
      checkpoint_every: 4000
      models: {world: {learning: &learning {robust_error: true, chunks: 4, own_share: 0.75}}}
  - train: &failing
      <<: *small
      shards: [$out/success-clips, $out/offset-clips]
      out: $out/with-offsets
      models: {world: {learning: {<<: *learning, failure_share: 0.4}}}
  - train: {<<: *failing, shards: [$out/success-clips, $out/pair-clips], out: $out/with-pairs}
  - calibrate: &card
      world: $out/with-none
      stores: [$out/test, $out/test-failures, $out/test-long]
      out: $out/with-none/calibration
      device: cuda
      worlds: 48
  - calibrate: {<<: *card, world: $out/with-offsets, out: $out/with-offsets/calibration}
  - calibrate: {<<: *card, world: $out/with-pairs, out: $out/with-pairs/calibration}
