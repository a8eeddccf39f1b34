# From recorded rollouts on another rig to an adapted world model, its judge and its trust card.
# The first four steps stand in for your recordings, with cameras and a room that the model never saw.
steps:
  - collect:
      out: $out/rig
      policy: sys1:reference+noise=0.006
      device: cuda
      renderer: egl
      seed: 4
      episodes: 400
      task: {time_limit: 8, hold_time: 0.8, troubles: {}, held_out: {rigs: test, looks: true}}
  - perturb: &replays {store: $out/rig, out: $out/rig-failures, renderer: egl, count: 160, mix: {offset: 1}}
  - collect:
      out: $out/rig-test
      split: test
      renderer: egl
      seed: 5
      episodes: 160
      task: {held_out: {assets: train, layouts: train, wordings: train, looks: true}}
  - perturb: {<<: *replays, store: $out/rig-test, out: $out/rig-test-failures, count: 120}

  - calibrate: &card
      world: reference
      stores: [$out/rig-test, $out/rig-test-failures]
      out: $out/rig-before
      device: cuda
      worlds: 48
  - build:
      {stores: [$out/rig, $out/rig-failures], out: $out/rig-clips, records: false, failure_share: 0.99, clip_future: 32}
  - train:
      model: world
      shards: $out/rig-clips
      init: reference
      out: $out/rig-world
      preset: gpu,guided,adapt
      steps: 400
      learning_rate: 0.001
      warmup_steps: 30
      loaders: 3
      checkpoint_every: 4000
  - calibrate: {<<: *card, world: $out/rig-world, out: $out/rig-world/calibration}
