# 100,000 labelled failures of all nine tasks, with their corrections, as two LeRobot data sets.
# A data set has one robot, so the tasks for one arm and for two are kept apart.
# Warp draws the views, so it needs a GPU and the `warp` extra.
steps:
  - collect: &sources
      task: [pick, place, stack, sweep, drawer, insert, tidy]
      out: $out/one-arm/episodes
      episodes: 15600
      renderer: warp
  - perturb: &replays
      store: $out/one-arm/episodes
      out: $out/one-arm/failures
      count: 78000
      corrections: true
      keep_near_misses: false
      renderer: warp
  - collect: {<<: *sources, task: [handover, carry], out: $out/two-arms/episodes, episodes: 4400}
  - perturb: {<<: *replays, store: $out/two-arms/episodes, out: $out/two-arms/failures, count: 22000}
  - export: {store: $out/one-arm/failures, out: $out/one-arm/lerobot, format: lerobot}
  - export: {store: $out/two-arms/failures, out: $out/two-arms/lerobot, format: lerobot}
