# world:reference and its judge. The other world-*.yaml go on from it, with the same --out.
steps:
  - collect: &scenes {out: $out/episodes, preset: sys1, image_size: 96, renderer: egl, episodes: 1200}
  - collect: {<<: *scenes, out: $out/more, seed: 3, episodes: 600}
  - collect:
      out: $out/dev
      split: dev
      renderer: egl
      episodes: 32
      task: {held_out: {assets: train, rigs: train, layouts: train, wordings: train}}
  - build: &clips
      stores: [$out/episodes, $out/more, $out/dev]
      out: $out/success-clips
      outcome: [success]
      records: false
      replay_share: 0
      clip_future: 16
  - perturb: &replays {store: $out/episodes, out: $out/offsets, renderer: egl, count: 450, mix: {offset: 1}}
  - perturb: {<<: *replays, store: $out/more, out: $out/pairs, count: 280, mix: {boundary: 1}}
  - perturb:
      <<: *replays
      out: $out/others
      seed: 1
      mix: {moved_target: 6, no_close: 0.5, early_close: 0.5, slip: 0.5, wrong_yaw: 1, wrong_object: 1.5}
  # Policies hesitate, bump into objects and try again, which the teacher's episodes hardly show.
  - collect: &clumsy
      <<: *scenes
      out: $out/clumsy
      policy: teacher+bias=0.036+noise=0.004
      task: {time_limit: 7}
      seed: 2
      episodes: 256
  - collect:
      <<: *clumsy
      out: $out/student
      policy: sys1:reference+noise=0.009
      device: cuda
      task: {time_limit: 8, hold_time: 1.2}
      seed: 1
      episodes: 192
  - build: &all-clips {<<: *clips, stores: $out/offsets, out: $out/offset-clips, outcome: [], failure_share: 0.99}
  - build: {<<: *all-clips, stores: $out/pairs, out: $out/pair-clips}
  - build: {<<: *all-clips, stores: [$out/others, $out/clumsy, $out/student], out: $out/other-clips}
  - train:
      model: world
      shards: [$out/success-clips, $out/offset-clips, $out/pair-clips, $out/other-clips]
      out: $out/world
      preset: gpu
      steps: 100000
      time_limit: 526
      batch: 32
      learning_rate: 0.0015
      warmup_steps: 200
      weight_decay: 0.01
      loaders: 5
      memory_gb: 40
      checkpoint_every: 4000
      validate_every: 2000
      models: {world: {learning: {robust_error: true, chunks: 4, own_share: 0.75}}}
