# SmolVLM's trained readouts beside its native interface, at a size for two cores.
steps:
  - collect: {out: $out/train, preset: sys1, episodes: 6}
  - collect: {out: $out/test, preset: sys1, episodes: 12, split: test}
  - build:
      stores: [$out/train, $out/test]
      out: $out/shards
      clips: false
      general: {train: 48, dev: 0, test: 48}
  - train: &train
      model: sys1
      shards: $out/shards
      out: $out/typed
      preset: smolvlm
      steps: 150
      batch: 8
      models: {sys1: {backbone_image_size: 256}}
  - train: {<<: *train, out: $out/native, preset: N}
  - probe: {shards: $out/shards, checkpoint: [$out/typed, $out/native], questions: 48}
