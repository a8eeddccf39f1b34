# A world model from Wan2.2's 5B weights, with LoRA, on every GPU.
steps:
  - stage: {model: Wan-AI/Wan2.2-TI2V-5B-Diffusers, out: $out/wan}
  - collect: {out: $out/episodes, episodes: 50000, image_size: 256}
  - perturb: {store: $out/episodes, out: $out/failures, count: 10000}
  - build: {stores: [$out/episodes, $out/failures], out: $out/shards}
  - train: &train
      model: world
      shards: $out/shards
      out: $out/bidirectional
      preset: wan,lora,bidirectional
      activation_checkpointing: true
      loaders: 4
      memory_gb: 24
      models: {world: {weights: $out/wan}}
  - train: {<<: *train, out: $out/world, init: $out/bidirectional, preset: "wan,lora,causal"}
  - train: {model: judge, shards: $out/shards, out: $out/judge, preset: gpu}
