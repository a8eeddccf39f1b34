# A compact world model with its judge and trust card, in a quarter of an hour on one GPU.
steps:
  - collect: &scenes {out: $out/episodes, preset: sys1, image_size: 96, renderer: egl, episodes: 2400}
  - perturb:
      store: $out/episodes
      out: $out/failures
      renderer: egl
      count: 900
      mix:
        {offset: 5, boundary: 3, moved_target: 2, no_close: 0.5, early_close: 0.5, wrong_yaw: 1, wrong_object: 1}
  # Policies hesitate, bump into objects and try again, which the teacher's episodes hardly show.
  - collect: &clumsy
      <<: *scenes
      out: $out/clumsy
      policy: teacher+bias=0.036+noise=0.004
      task: {time_limit: 7}
      seed: 2
      episodes: 512
  - collect:
      {<<: *clumsy, out: $out/student, policy: "sys1:reference+noise=0.008", device: cuda, seed: 1, episodes: 320}
  - collect: {out: $out/dev, split: dev, renderer: egl, episodes: 128}
  - perturb: {store: $out/dev, out: $out/dev-failures, renderer: egl, count: 96, mix: {offset: 1}}
  - build:
      stores: [$out/episodes, $out/failures, $out/clumsy, $out/student, $out/dev]
      out: $out/shards
      general: {}
      pair_share: 0
      corrections: 0
      replay_share: 0
      failure_share: 0.4
      clip_future: 16
  - train:
      model: world
      shards: $out/shards
      out: $out/world
      preset: gpu
      steps: 5700
      batch: 32
      warmup_steps: 200
      weight_decay: 0.01
      loaders: 3
      memory_gb: 40
      models: {world: {learning: {robust_error: true, chunks: 4, own_share: 0.75}}}
  - calibrate:
      world: $out/world
      stores: [$out/dev, $out/dev-failures]
      out: $out/world/calibration
      device: cuda
      worlds: 48
