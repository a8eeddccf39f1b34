# One Sys1 for Meta-World's 50 tasks, from pixels and 50 demonstrations a task, on one GPU.
# For the mean of the four groups by difficulty: python benchmarks/metaworld_groups.py OUT/run
steps:
  - collect: {env: "metaworld:MT50", out: $out/episodes, episodes: 2500, renderer: egl}
  - build: {stores: $out/episodes, out: $out/shards, rate: 20, clips: false, general: {}}
  - train:
      model: sys1
      shards: $out/shards
      out: $out/sys1
      preset: gpu
      optimiser: muon
      steps: 10000
      checkpoint_every: 10000
      memory_gb: 32
  - evaluate:
      env: "metaworld:MT50"
      policy: sys1:$out/sys1
      trials: 500
      out: $out/run
      device: cuda
      renderer: egl
