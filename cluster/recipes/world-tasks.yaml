# One world model and its judge for all nine tasks and both robots, with no calibration. It needs a GPU.
# world-agreement.yaml goes on from it, with the same --out.
steps:
  - collect: &scenes
      task: [pick, place, stack, sweep, drawer, insert, tidy, handover, carry]
      out: $out/episodes
      renderer: egl
      episodes: 2700
      seed: 1
  - perturb: &replays {store: $out/episodes, out: $out/failures, renderer: egl, count: 1800}
  # Policies hesitate, bump into objects and try again, which the teachers' episodes hardly show.
  - collect:
      <<: *scenes
      task: [pick, place, stack, sweep, drawer, insert, handover, carry]
      policy: sys1:reference+noise=0.006
      device: cuda
      out: $out/student
      episodes: 800
      seed: 2
  - build:
      stores: [$out/episodes, $out/failures, $out/student]
      out: $out/clips
      records: false
      failure_share: 0.99
      replay_share: 0
      clip_context: 65
      clip_future: 32
  - train:
      model: world
      shards: $out/clips
      out: $out/world
      preset: gpu,uncalibrated
      models: {world: {memory: 4}}
      steps: 8000
      memory_gb: 40
      checkpoint_every: 2000
      validate_every: 2000
  - collect: {<<: *scenes, out: $out/new, episodes: 270, seed: 3}
  - perturb: {<<: *replays, store: $out/new, out: $out/new-failures, count: 270}
  - calibrate:
      world: $out/world
      stores: [$out/new, $out/new-failures]
      out: $out/world/calibration
      device: cuda
