# One world model and its judge for all nine tasks and both robots, with no calibration.
# Run it from the checkout, on a GPU. benchmarks/models/world-tasks came from it, and can be given as a
# training's `init`. world-agreement.yaml goes on from it, with the same --out.
steps:
  - collect: &scenes
      task:
        - &noisy {kind: pick, hold_time: 0.8, noise: 0.008, noise_share: 0.5}
        - {<<: *noisy, kind: place}
        - {<<: *noisy, kind: drawer}
        - {<<: *noisy, kind: carry}
      out: $out/episodes
      episodes: 2000
      seed: 226
  - collect: {<<: *scenes, task: [stack, sweep, insert, tidy, handover], out: $out/others, episodes: 400, seed: 227}
  - build: &clips
      stores: [$out/episodes, $out/others]
      out: $out/first-clips
      records: false
      failure_share: 0.99
      replay_share: 0
      clip_context: 65
      clip_future: 40
  - train: &world
      model: world
      shards: $out/first-clips
      out: $out/first
      preset: gpu,uncalibrated
      models: {world: {memory: 4, learning: {chunks: 4, hue_weight: 2}}}
      steps: 3600
      memory_gb: 70
      checkpoint_every: 100000
      validate_every: 100000

  - collect: {<<: *scenes, out: $out/more, episodes: 2000, seed: 229}
  - perturb: &replays {store: $out/more, out: $out/failures, count: 2000}
  - perturb: {store: $out/others, out: $out/other-failures, count: 250}
  - collect: {<<: *scenes, policy: teacher+bias=0.02+noise=0.004, out: $out/clumsy, episodes: 700, seed: 228}
  - build: {<<: *clips, stores: [$out/more, $out/failures, $out/other-failures, $out/clumsy], out: $out/clips}

  # Policies hesitate, bump into objects and try again, which the teachers' episodes hardly show.
  - build: {stores: $out/episodes, out: $out/records, clips: false, paths: planned, replay_share: 0}
  - train: &sys1
      model: sys1
      shards: $out/records
      out: $out/sys1
      preset: gpu
      models: {sys1: {mentions: true}}
      optimiser: muon
      learning_rate: 1.5e-3
      steps: 2000
      checkpoint_every: 2000
      seed: 1
  - collect: {<<: *scenes, policy: sys1:$out/sys1, device: cuda, out: $out/student, episodes: 700, seed: 232}
  - build: {<<: *clips, stores: $out/student, out: $out/student-clips}

  - train:
      <<: *world
      shards: [$out/first-clips, $out/clips, $out/student-clips]
      init: $out/first
      out: $out/second
      models: {world: {learning: {chunks: 10, judges_own: true}}}
      steps: 3570

  # New scenes, with many more of the long tasks, near misses, and a policy that often fails.
  - collect: {<<: *scenes, out: $out/fresh, episodes: 1600, seed: 251}
  - perturb: {store: $out/fresh, out: $out/fresh-failures, count: 900}
  - perturb: {store: $out/fresh, out: $out/short, count: 250, mix: {falls_short: 1}, seed: 1}
  - build: &longer
      <<: *clips
      stores: [$out/fresh, $out/fresh-failures, $out/short]
      out: $out/fresh-clips
      clip_future: 48
  - collect: {<<: *scenes, task: [tidy], out: $out/tidy, episodes: 320, seed: 252}
  - collect: {<<: *scenes, task: [stack, sweep, insert, handover], out: $out/long, episodes: 400, seed: 253}
  - perturb: {store: $out/tidy, out: $out/tidy-failures, count: 50}
  - perturb: {store: $out/long, out: $out/long-failures, count: 200}
  - build: {<<: *longer, stores: [$out/tidy, $out/long, $out/tidy-failures, $out/long-failures], out: $out/long-clips}
  - collect: &cloned
      <<: *scenes
      policy: benchmarks.cloned_policy:Cloned#benchmarks/models/cloned/policy.yaml
      out: $out/cloned
      episodes: 1000
      seed: 254
  - build: {<<: *longer, stores: $out/cloned, out: $out/cloned-clips}
  - train:
      <<: *world
      shards: [$out/fresh-clips, $out/long-clips, $out/cloned-clips]
      init: $out/second
      out: $out/third
      models: {world: {learning: {chunks: 12, rare_weight: 8}}}
      learning_rate: 0.003
      steps: 5834

  # By now it has learned its scenes by heart. So nearly every episode below has a scene of its own.
  - build: {stores: $out/fresh, out: $out/fresh-records, clips: false, paths: planned, replay_share: 0}
  - train: {<<: *sys1, shards: $out/fresh-records, out: $out/small, seed: 2}
  - collect: {<<: *scenes, out: $out/last/teacher, episodes: 1780, seed: 261}
  - collect: &hard
      task: [{<<: *noisy, kind: drawer}, {<<: *noisy, kind: carry}]
      out: $out/last/hard
      episodes: 476
      seed: 262
  - collect: {<<: *scenes, policy: teacher+bias=0.02+noise=0.006, out: $out/last/clumsy, episodes: 3072, seed: 263}
  - collect: {<<: *scenes, policy: sys1:$out/small, device: cuda, out: $out/last/student, episodes: 672, seed: 264}
  - collect: {<<: *hard, policy: sys1:$out/small, device: cuda, out: $out/last/student-hard, episodes: 992, seed: 265}
  - collect:
      task: &brief
        - &pick {<<: *noisy, time_limit: 14}
        - {<<: *pick, kind: place}
        - &drawer {<<: *pick, kind: drawer}
        - &carry {<<: *pick, kind: carry}
      policy: teacher+bias=0.04+noise=0.003
      out: $out/last/astray
      episodes: 2064
      seed: 266
  - collect: {<<: *cloned, task: *brief, out: $out/last/cloned, episodes: 1680, seed: 267}
  - collect: {<<: *cloned, task: [*drawer, *carry], out: $out/last/cloned-hard, episodes: 1920, seed: 268}
  - collect: {task: [{<<: *noisy, kind: tidy}], out: $out/last/tidy, episodes: 1107, seed: 269}
  - collect:
      task: [{<<: *noisy, kind: stack}, {<<: *noisy, kind: sweep}, {<<: *noisy, kind: insert}, {<<: *noisy, kind: handover}]
      out: $out/last/long
      episodes: 1020
      seed: 270
  - perturb: {store: $out/last/teacher, out: $out/last/failures, count: 532}
  - perturb: {store: $out/last/hard, out: $out/last/hard-failures, count: 476}
  - perturb: {store: $out/last/tidy, out: $out/last/tidy-failures, count: 45}
  - perturb: {store: $out/last/long, out: $out/last/long-failures, count: 180}
  - build:
      <<: *clips
      stores: [$out/last/teacher, $out/last/hard, $out/last/clumsy, $out/last/student, $out/last/student-hard, $out/last/astray,
        $out/last/cloned, $out/last/cloned-hard, $out/last/tidy, $out/last/long,
        $out/last/failures, $out/last/hard-failures, $out/last/tidy-failures, $out/last/long-failures]
      out: $out/last/clips
      clip_future: 80
  - train:
      <<: *world
      shards: $out/last/clips
      init: $out/third
      out: $out/world
      models: {world: {learning: {chunks: 20, state_weight: 15, perceptual_weight: 2, judge_steers: true}}}
      learning_rate: 0.003
      steps: 3656
      memory_gb: 50

  - collect:
      <<: *scenes
      task: [pick, place, stack, sweep, drawer, insert, tidy, handover, carry]
      out: $out/new
      episodes: 270
      seed: 236
  - perturb: {<<: *replays, store: $out/new, out: $out/new-failures, count: 270}
