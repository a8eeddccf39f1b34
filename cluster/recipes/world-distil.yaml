# Distils eight steps of world:reference into one and into two, and calibrates all three.
steps:
  - collect: {out: $out/teacher, preset: sys1, image_size: 96, renderer: egl, seed: 20, episodes: 1000}
  - perturb: &replays
      {store: $out/teacher, out: $out/misses, renderer: egl, count: 600, mix: {offset: 5, moved_target: 3}}
  - collect:
      out: $out/noisy
      policy: sys1:reference+noise=0.012
      device: cuda
      renderer: egl
      task: {time_limit: 10, hold_time: 1.2, troubles: {}}
      seed: 21
      episodes: 200
  - build:
      stores: [$out/teacher, $out/misses, $out/noisy]
      out: $out/clips
      records: false
      failure_share: 0.99
      replay_share: 0
      clip_future: 32
  - collect:
      out: $out/unseen
      split: test
      renderer: egl
      seed: 23
      episodes: 240
      task: {held_out: {assets: train, rigs: train, layouts: train, wordings: train}}
  - perturb: {<<: *replays, store: $out/unseen, out: $out/unseen-misses, count: 240}

  - train: &student
      model: world
      shards: $out/clips
      init: reference
      out: $out/two-steps
      preset: gpu,guided,distil
      steps: 300
      batch: 16
      learning_rate: 0.0002
      warmup_steps: 10
      loaders: 2
      memory_gb: 12
      compile: false  # it would take longer than it saves
  - train: {<<: *student, out: $out/one-step, models: {world: {sampling_steps: 1}}}

  - calibrate: &card
      world: reference
      stores: [$out/unseen, $out/unseen-misses]
      out: $out/undistilled
      device: cuda
      worlds: 48
  - calibrate: {<<: *card, world: $out/two-steps, out: $out/two-steps/calibration}
  - calibrate: {<<: *card, world: $out/one-step, out: $out/one-step/calibration}
