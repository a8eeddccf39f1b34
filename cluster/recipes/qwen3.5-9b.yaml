# Sys1 on Qwen3.5-9B, through both stages, on every GPU.
steps:
  - stage: {model: Qwen/Qwen3.5-9B, out: $out/qwen}
  - collect: {out: $out/episodes, preset: sys1, episodes: 100000}
  - perturb: {store: $out/episodes, out: $out/failures, count: 20000}
  - build: {stores: [$out/episodes, $out/failures], out: $out/shards, clips: false}
  - train: &train
      model: sys1
      shards: $out/shards
      out: $out/frozen
      preset: qwen3.5-9b
      loaders: 4
      memory_gb: 24
      models: {sys1: {backbone: $out/qwen}}
  - train:
      <<: *train
      out: $out/sys1
      init: $out/frozen
      preset: qwen3.5-9b,lora
      activation_checkpointing: true
  - evaluate: {policy: "sys1:$out/sys1", out: $out/run, suite: study, device: cuda}
