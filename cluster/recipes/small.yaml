# Every step at a size for two cores. It proves a cluster and its storage.
steps:
  - collect: {out: $out/episodes, episodes: 48, image_size: 32}
  - perturb: {store: $out/episodes, out: $out/failures, count: 4}
  - build:
      stores: [$out/episodes, $out/failures]
      out: $out/shards
      general: {train: 16, dev: 0, test: 0}
  - train:
      {model: sys1, shards: $out/shards, out: $out/sys1, preset: debug, steps: 120, checkpoint_every: 20}
  - evaluate: {policy: [teacher, "sys1:$out/sys1"], out: $out/run, trials: 12, image_size: 32}
