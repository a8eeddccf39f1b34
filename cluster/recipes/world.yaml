# world:reference and its judge. world-trust.yaml and world-ablations.yaml go on from it, with the same --out.
steps:
  - collect: &scenes {out: $out/episodes, preset: sys1, image_size: 96, renderer: egl, seed: 10, episodes: 1600}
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
      clip_future: 32
  - train: &training
      model: world
      shards: $out/success-clips
      out: $out/base
      preset: gpu,guided
      steps: 1400
      memory_gb: 40
      checkpoint_every: 4000
      validate_every: 2000

  - perturb: &replays {store: $out/episodes, out: $out/pairs, renderer: egl, count: 600, mix: {boundary: 1}}
  - perturb: {<<: *replays, out: $out/offsets, seed: 1, mix: {offset: 1}}
  - perturb:
      <<: *replays
      out: $out/others
      seed: 2
      mix: {moved_target: 6, no_close: 0.5, early_close: 0.5, slip: 0.5, wrong_yaw: 1, wrong_object: 1.5}
  # Policies hesitate, bump into objects and try again, which the teacher's episodes hardly show.
  - collect: &clumsy
      out: $out/clumsy
      policy: teacher+bias=0.03+noise=0.004
      renderer: egl
      task: {time_limit: 7, hold_time: 0.8, troubles: {}}
      seed: 11
      episodes: 250
  - collect: &student
      <<: *clumsy
      out: $out/student
      policy: sys1:reference+noise=0.009
      device: cuda
      task: {time_limit: 10, hold_time: 1.2, troubles: {}}
      seed: 12
      episodes: 700
  - collect: {<<: *student, out: $out/shaky, policy: sys1:reference+noise=0.014, seed: 13, episodes: 350}
  - build: {stores: $out/more, out: $out/records, clips: false, general: {train: 400}, replay_share: 0}
  - train: {model: sys1, shards: $out/records, out: $out/novice, preset: gpu, loaders: 2, seed: 9, steps: 250}
  - collect: {<<: *student, out: $out/early, policy: "sys1:$out/novice", seed: 14, episodes: 500}
  - build: &all-clips {<<: *clips, stores: $out/pairs, out: $out/pair-clips, outcome: [], failure_share: 0.99}
  - build: {<<: *all-clips, stores: $out/offsets, out: $out/offset-clips}
  - build: {<<: *all-clips, stores: [$out/others, $out/clumsy], out: $out/other-clips}
  - build: {<<: *all-clips, stores: [$out/student, $out/shaky, $out/early], out: $out/student-clips}
  - train:
      <<: *training
      shards: [$out/success-clips, $out/pair-clips, $out/offset-clips, $out/other-clips, $out/student-clips]
      init: $out/base
      out: $out/world
      seed: 1
      steps: 100000
      time_limit: 700
