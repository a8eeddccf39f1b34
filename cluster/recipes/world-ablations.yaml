# What failure data teaches: three equal fine-tunes of world.yaml's model of successes alone.
# Run it after world-trust.yaml.
steps:
  - train: &fork
      model: world
      shards: $out/success-clips
      init: $out/base
      out: $out/with-none
      preset: gpu
      seed: 1
      steps: 1200
      batch: 32
      learning_rate: 0.0007
      weight_decay: 0.01
      compile: true
      loaders: 3
      memory_gb: 40
      checkpoint_every: 4000
  - train: &failing
      <<: *fork
      shards: [$out/success-clips, $out/offset-clips]
      out: $out/with-offsets
      models: {world: {learning: {failure_share: 0.4}}}
  - train: {<<: *failing, shards: [$out/success-clips, $out/pair-clips], out: $out/with-pairs}
  - calibrate: &card
      world: $out/with-none
      stores: [$out/test, $out/test-failures, $out/test-long]
      out: $out/with-none/calibration
      device: cuda
      worlds: 48
  - calibrate: {<<: *card, world: $out/with-offsets, out: $out/with-offsets/calibration}
  - calibrate: {<<: *card, world: $out/with-pairs, out: $out/with-pairs/calibration}
