# Teaches the judge of benchmarks/models/world-tasks a failure that it has not met: a drawer let go early.
# It then replays new scenes in that model, under the old judge and the new. Run it from the checkout, on a CPU.
steps:
  - collect: {task: drawer, out: $out/episodes, episodes: 300, seed: 246}
  - perturb: {store: $out/episodes, out: $out/failures, count: 200, mix: {falls_short: 4, early_release: 1, wrong_object: 1}}
  - build: {stores: [$out/episodes, $out/failures], out: $out/clips, records: false, failure_share: 0.99, replay_share: 0}
  - train:
      model: judge
      shards: $out/clips
      init: benchmarks/models/world-tasks
      out: $out/judge
      steps: 900
      batch: 48
      learning_rate: 0.001

  - collect: {task: drawer, out: $out/new, episodes: 40, seed: 247}
  - perturb: {store: $out/new, out: $out/new-failures, count: 40, mix: {falls_short: 1}}
  - calibrate: &replays {world: benchmarks/models/world-tasks, stores: [$out/new, $out/new-failures], out: $out/before}
  - calibrate: {<<: *replays, judge: $out/judge, out: $out/after}
