# The trust card of world.yaml's model: replays of new scenes, and 13 policies in both worlds.
steps:
  - collect:
      out: $out/test
      split: test
      renderer: egl
      seed: 7
      episodes: 192
      task: {held_out: {assets: train, rigs: train, layouts: train, wordings: train}}
  - perturb: &replays
      {store: $out/test, out: $out/test-failures, renderer: egl, count: 240, mix: {offset: 5, moved_target: 3}}
  - perturb: {<<: *replays, out: $out/test-pairs, count: 128, mix: {boundary: 1}}
  # These last long enough to check the horizon.
  - evaluate: &gpu
      {policy: "sys1:reference+noise=0.016", out: $out/test-long, seed: 2, trials: 64, image_size: 96, device: cuda, renderer: egl}

  - build: {stores: $out/more, out: $out/records, clips: false, general: {train: 400}, replay_share: 0}
  - train: &sys1 {model: sys1, shards: $out/records, out: $out/a, preset: gpu, loaders: 2, gpu_share: 0.25, steps: 110}
  - train: {<<: *sys1, out: $out/b, seed: 1, steps: 170}
  - train: {<<: *sys1, out: $out/c, seed: 2, steps: 260}
  - train: {<<: *sys1, out: $out/d, seed: 3, steps: 700}
  - evaluate: &ladder
      <<: *gpu
      out: $out/in-sim
      seed: 3
      trials: 400
      policy:
        - sys1:reference
        - sys1:$out/a
        - sys1:$out/b
        - sys1:$out/c
        - sys1:$out/d
        - sys1:reference+noise=0.009
        - sys1:reference+noise=0.014
        - sys1:reference+noise=0.02
        - sys1:reference+bias=0.008
        - sys1:$out/c+noise=0.01
        - sys1:$out/d+noise=0.008
        - sys1:$out/d+noise=0.014
        - sys1:$out/d+delay=0.3
  - evaluate: {<<: *ladder, out: $out/in-world, env: "world:$out/world"}

  - calibrate: &card
      world: $out/world
      stores: [$out/test, $out/test-failures, $out/test-long]
      out: $out/world/calibration
      runs: [$out/in-sim, $out/in-world]
      device: cuda
      worlds: 48
  - calibrate: {<<: *card, stores: $out/test-pairs, out: $out/world-on-pairs, runs: []}
