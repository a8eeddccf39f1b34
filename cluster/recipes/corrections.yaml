# Whether corrections teach recovery, on one GPU. Two Sys1 models take the same steps on as many
# episodes. One has demonstrations alone, and in the other half are corrections of failures.
steps:
  - collect: &shown
      task: {name: pick, hold_time: 0.4, troubles: {}}
      out: $out/common
      seed: 121
      episodes: 1000
      renderer: egl
  - collect: {<<: *shown, out: $out/more, seed: 122}
  - perturb:
      store: $out/more
      out: $out/failures
      count: 1200
      corrections: true
      keep_near_misses: false
      renderer: egl
  - select: {stores: $out/failures, outcome: success, limit: 1000, out: $out/corrections}
  - build: &records
      stores: [$out/common, $out/more]
      out: $out/shards-without
      clips: false
      refusal_share: 0
      general: {}
  - build: {<<: *records, stores: [$out/common, $out/corrections], out: $out/shards-with}
  - train: &train
      model: sys1
      shards: $out/shards-without
      out: $out/without
      preset: gpu
      optimiser: muon
      steps: 2000
      checkpoint_every: 2000
  - train: {<<: *train, shards: $out/shards-with, out: $out/with}
  - evaluate:
      policy: [sys1:$out/without, sys1:$out/with]
      suite: benchmarks/recovery.yaml
      out: $out/run
      device: cuda
      renderer: egl
