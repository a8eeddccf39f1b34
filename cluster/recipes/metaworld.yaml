# Meta-World's MT10 through the whole loop: one Sys1 for all ten tasks, and a world model.
steps:
  - collect: &experts {env: "metaworld:MT10", out: $out/episodes, episodes: 4000, renderer: egl}
  - perturb: {store: $out/episodes, out: $out/failures, count: 300, renderer: egl}
  - build: {stores: [$out/episodes, $out/failures], out: $out/shards, rate: 20, general: {}}
  - train:
      model: sys1
      shards: $out/shards
      out: $out/sys1
      preset: gpu
      steps: 8000
      checkpoint_every: 8000
  - evaluate:
      env: "metaworld:MT10"
      policy: [sys1:$out/sys1, teacher]
      out: $out/run
      device: cuda
      renderer: egl
  - train:
      model: world
      shards: $out/shards
      out: $out/world
      preset: gpu
      batch: 32
      steps: 4000
      checkpoint_every: 4000
  - collect: {<<: *experts, out: $out/held-out, episodes: 60, split: test}
  - perturb: {store: $out/held-out, out: $out/held-out-failures, count: 40, renderer: egl}
  - calibrate:
      world: $out/world
      stores: [$out/held-out, $out/held-out-failures]
      out: $out/world/calibration
      device: cuda
      workers: 2
  - report: {paths: [$out/run, $out/failures, $out/sys1, $out/world/calibration], out: $out/report.html, videos: 40}
