# One judge for all nine tasks, and new scenes to score it on. It needs no GPU.
steps:
  - collect: &scenes
      task: [pick, place, stack, sweep, drawer, insert, tidy, handover, carry]
      out: $out/episodes
      episodes: 4050
      seed: 1
  - perturb: &replays {store: $out/episodes, out: $out/failures, count: 2700, keep_near_misses: false}
  - build:
      stores: [$out/episodes, $out/failures]
      out: $out/clips
      records: false
      failure_share: 0.99
      replay_share: 0
  - train:
      model: judge
      shards: $out/clips
      out: $out/judge
      steps: 7000
      batch: 64
      optimiser: muon
      learning_rate: 0.004
      weight_decay: 0.05
      precision: bf16
      memory_gb: 7
      checkpoint_every: 7000
      models: {judge: {width: 96, channels: 32}}
  - collect: {<<: *scenes, out: $out/new, episodes: 360, seed: 3}
  - perturb: {<<: *replays, store: $out/new, out: $out/new-failures, count: 360}
