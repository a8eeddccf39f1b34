# What failure data teaches. Three models go on for equally long from one that knows only successes.
# Run it after world-trust.yaml.
steps:
  - train: &arm
      model: world
      shards: $out/success-clips
      init: $out/base
      out: $out/with-none
      preset: gpu,guided
      seed: 1
      steps: 400
      learning_rate: 0.002
      warmup_steps: 30
      loaders: 3
      checkpoint_every: 4000
  - train: &failing
      <<: *arm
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
