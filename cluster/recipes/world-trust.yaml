# The trust card of world.yaml's model: replays of new scenes, and 13 policies in both worlds.
steps:
  - collect:
      out: $out/test
      split: test
      renderer: egl
      seed: 17
      episodes: 240
      task: {held_out: {assets: train, rigs: train, layouts: train, wordings: train}}
  - perturb: &replays
      {store: $out/test, out: $out/test-failures, renderer: egl, count: 280, mix: {offset: 5, moved_target: 3}}
  - perturb: {<<: *replays, out: $out/test-pairs, count: 100, mix: {boundary: 1}}
  # These last long enough to check the horizon.
  - evaluate: &gpu
      {policy: "sys1:reference+noise=0.015", out: $out/test-long, seed: 18, trials: 96, image_size: 96, device: cuda, renderer: egl}

  # The world model has seen no rollout of these five.
  - train: &sys1 {model: sys1, shards: $out/records, out: $out/a, preset: gpu, loaders: 2, seed: 1, steps: 160}
  - train: {<<: *sys1, out: $out/b, seed: 0, steps: 200}
  - train: {<<: *sys1, out: $out/c, seed: 3, steps: 225}
  - train: {<<: *sys1, out: $out/d, seed: 4, steps: 250}
  - train: {<<: *sys1, out: $out/e, seed: 2, steps: 450}
  - evaluate: &ladder
      <<: *gpu
      out: $out/in-sim
      seed: 19
      trials: 400
      policy:
        - sys1:reference
        - sys1:$out/a
        - sys1:reference+noise=0.009
        - sys1:$out/b
        - sys1:reference+noise=0.012
        - sys1:$out/c
        - sys1:reference+noise=0.015
        - sys1:$out/d
        - sys1:reference+noise=0.018
        - sys1:$out/e
        - sys1:reference+noise=0.022
        - sys1:$out/e+noise=0.012
        - sys1:$out/b+delay=0.15
  - evaluate: {<<: *ladder, out: $out/in-world, env: "world:$out/world"}

  - calibrate: &card
      world: $out/world
      stores: [$out/test, $out/test-failures, $out/test-long]
      out: $out/world/calibration
      runs: [$out/in-sim, $out/in-world]
      device: cuda
      worlds: 48
  - calibrate: {<<: *card, stores: $out/test-pairs, out: $out/world-on-pairs, runs: []}
