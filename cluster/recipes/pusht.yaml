# From Diffusion Policy's PushT recording to a Sys1 that is scored in gym-pusht.
# Put pusht_cchi_v7_replay.zarr in the --out folder first, and run this from the checkout.
steps:
  - import: {path: $out/pusht_cchi_v7_replay.zarr, mapping: examples/pusht-mapping.yaml, licence: MIT, out: $out/episodes}
  - build: {stores: $out/episodes, out: $out/shards, clips: false, general: {}}
  - train:
      model: sys1
      shards: $out/shards
      out: $out/sys1
      preset: gpu
      steps: 8000
      checkpoint_every: 8000
  - evaluate: {env: pusht, policy: "sys1:$out/sys1", trials: 100, seed: 100000, device: cuda, out: $out/run}
