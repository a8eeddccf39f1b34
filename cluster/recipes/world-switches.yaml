# What each switch of the architecture is worth. Every model learns from scratch for equally long.
# Run it after world-distil.yaml, with the same --out.
steps:
  - train: &arm
      model: world
      shards: $out/clips
      out: $out/default
      preset: gpu
      optimiser: muon
      learning_rate: 0.004
      weight_decay: 0.1
      steps: 800
      batch: 32
      loaders: 2
      memory_gb: 8
      checkpoint_every: 4000
  - train: {<<: *arm, out: $out/other-seed, seed: 1}
  - train: {<<: *arm, out: $out/views-in-time, models: {world: {views: time}}}
  - train: {<<: *arm, out: $out/views-tiled, models: {world: {views: tiling}}}
  - train: {<<: *arm, out: $out/action-tokens, models: {world: {actions: tokens}}}
  - train: {<<: *arm, out: $out/absolute, models: {world: {controls: absolute}}}
  - train: {<<: *arm, out: $out/no-state, models: {world: {learning: {state_weight: 0}}}}
  - train: {<<: *arm, out: $out/unaligned, models: {world: {learning: {aligned_denoising: false}}}}
  - train: {<<: *arm, out: $out/both-ways, preset: "gpu,bidirectional", steps: 400}
  - train: {<<: *arm, out: $out/then-causal, preset: "gpu,causal", steps: 400, init: $out/both-ways}

  - calibrate: &card
      world: $out/default
      stores: [$out/unseen, $out/unseen-misses]
      out: $out/default/calibration
      replays: 144
      device: cuda
      worlds: 48
  - calibrate: {<<: *card, world: $out/other-seed, out: $out/other-seed/calibration}
  - calibrate: {<<: *card, world: $out/views-in-time, out: $out/views-in-time/calibration}
  - calibrate: {<<: *card, world: $out/views-tiled, out: $out/views-tiled/calibration}
  - calibrate: {<<: *card, world: $out/action-tokens, out: $out/action-tokens/calibration}
  - calibrate: {<<: *card, world: $out/absolute, out: $out/absolute/calibration}
  - calibrate: {<<: *card, world: $out/no-state, out: $out/no-state/calibration}
  - calibrate: {<<: *card, world: $out/unaligned, out: $out/unaligned/calibration}
  - calibrate: {<<: *card, world: $out/then-causal, out: $out/then-causal/calibration}
