# sys1:reference, on one GPU: one Sys1 for all nine tasks, which refuses and needs no detector.
# A first model learns from the teachers. Four more also learn from where the last went wrong.
steps:
  - collect: &pick {preset: sys1, out: $out/1/pick, seed: 111, episodes: 1100, renderer: egl}
  - collect: &others
      task:
        - &pushed {kind: place, hold_time: 0.4, noise: 0.008, noise_share: 0.6}
        - {<<: *pushed, kind: stack}
        - {<<: *pushed, kind: sweep}
        - {<<: *pushed, kind: drawer}
        - {<<: *pushed, kind: insert, noise: 0.006}
        - {<<: *pushed, kind: handover}
        - {<<: *pushed, kind: carry}
      image_size: 128
      out: $out/1/others
      seed: 112
      episodes: 2310
      renderer: egl
  - collect: &tidy
      {<<: *others, task: {<<: *pushed, kind: tidy}, out: $out/1/tidy, seed: 113, episodes: 112}
  - build: &refusals
      stores: $out/1/pick
      out: $out/1/pick-shards
      clips: false
      refusal_share: 1
      pair_share: 0.25
      replay_share: 0.005
      general: {train: 2000}
  - build: &records
      <<: *refusals
      stores: [$out/1/others, $out/1/tidy]
      out: $out/1/other-shards
      refusal_share: 0.2
      general: {}
  - train: &train
      model: sys1
      shards: [$out/1/pick-shards, $out/1/other-shards]
      init: reference-open
      preset: gpu
      models: {sys1: {detector: "", mentions: true}}
      out: $out/1/sys1
      optimiser: muon
      learning_rate: 1.5e-3
      batch: 512
      steps: 4100
      warmup_steps: 200
      checkpoint_every: 12000
      loaders: 13
      memory_gb: 64

  - collect:
      <<: *others
      task:
        - &calmer {<<: *pushed, noise_share: 0.4}
        - {<<: *calmer, kind: stack}
        - {<<: *calmer, kind: sweep}
        - {<<: *calmer, kind: drawer}
        - {<<: *calmer, kind: insert, noise: 0.006}
        - {<<: *calmer, kind: handover}
        - {<<: *calmer, kind: carry}
      out: $out/2/others
      seed: 114
      episodes: 4900
  - collect:
      <<: *others
      policy: sys1:$out/1/sys1
      device: cuda
      task:
        - {kind: stack, hold_time: 0.4, time_limit: 20}
        - {kind: sweep, hold_time: 0.4, time_limit: 16}
        - {kind: drawer, hold_time: 0.4, time_limit: 10}
        - {kind: insert, hold_time: 0.4, time_limit: 10}
        - {kind: handover, hold_time: 0.4, time_limit: 16}
        - {kind: carry, hold_time: 0.4, time_limit: 10}
      out: $out/2/student
      seed: 115
      episodes: 1800
  - collect: &longer
      <<: *tidy
      task: {<<: *calmer, kind: tidy, noise_share: 0.2}
      out: $out/2/tidy
      seed: 116
      episodes: 320
  - collect: {<<: *pick, out: $out/2/pick, seed: 117, episodes: 2200}
  - build: &half {<<: *records, stores: $out/2/others, out: $out/2/other-shards, relabel_share: 0.5}
  - build: {<<: *half, stores: $out/2/student, out: $out/2/student-shards, relabel_share: 0.6}
  - build: {<<: *half, stores: $out/2/tidy, out: $out/2/tidy-shards}
  - build: {<<: *refusals, stores: $out/2/pick, out: $out/2/pick-shards}
  - train: &again
      <<: *train
      shards: [$out/2/pick-shards, $out/2/other-shards, $out/2/student-shards, $out/2/tidy-shards]
      init: $out/1/sys1
      models: {sys1: {learning: {mirror_share: 0.5}}}
      out: $out/2/sys1
      learning_rate: 1.2e-3
      weight_decay: 0.1
      steps: 3850

  - collect:
      <<: *others
      task:
        - {<<: *calmer, kind: insert, noise: 0.006}
        - {<<: *calmer, kind: handover}
        - {<<: *calmer, kind: carry}
      out: $out/3/hard
      seed: 171
      episodes: 2688
  - collect:
      <<: *others
      policy: sys1:$out/2/sys1
      device: cuda
      task:
        - &insert {kind: insert, hold_time: 0.4, time_limit: 12}
        - {<<: *insert, name: insert_again}
        - {<<: *insert, name: insert_once_more}
        - {kind: handover, hold_time: 0.4, time_limit: 14}
        - {kind: sweep, hold_time: 0.4, time_limit: 10}
      out: $out/3/student
      seed: 172
      episodes: 640
  - collect:
      <<: *others
      task: [*calmer, {<<: *calmer, kind: stack}, {<<: *calmer, kind: sweep}, {<<: *calmer, kind: drawer}]
      out: $out/3/others
      seed: 173
      episodes: 1024
  - collect: {<<: *longer, out: $out/3/tidy, seed: 174, episodes: 128}
  - collect: {<<: *pick, out: $out/3/pick, seed: 175, episodes: 1536}
  - build: {<<: *half, stores: $out/3/hard, out: $out/3/hard-shards}
  - build: {<<: *half, stores: $out/3/student, out: $out/3/student-shards}
  - build: {<<: *half, stores: $out/3/others, out: $out/3/other-shards}
  - build: {<<: *half, stores: $out/3/tidy, out: $out/3/tidy-shards}
  - build: {<<: *refusals, stores: $out/3/pick, out: $out/3/pick-shards}
  - train: &later
      <<: *again
      shards: [$out/3/pick-shards, $out/3/hard-shards, $out/3/student-shards, $out/3/other-shards, $out/3/tidy-shards]
      init: $out/2/sys1
      out: $out/3/sys1
      learning_rate: 1.0e-3
      steps: 3750

  - collect:
      <<: *others
      task:
        - &peg {<<: *calmer, kind: insert, noise: 0.006}
        - {<<: *peg, name: insert_again}
        - {<<: *peg, name: insert_once_more}
        - {<<: *calmer, kind: carry}
        - {<<: *calmer, kind: stack}
      out: $out/4/hard
      seed: 201
      episodes: 4200
  - collect:
      <<: *others
      policy: sys1:$out/3/sys1
      device: cuda
      task:
        - *insert
        - {<<: *insert, name: insert_again}
        - {kind: carry, hold_time: 0.4, time_limit: 10}
        - {kind: drawer, hold_time: 0.4, time_limit: 8}
        - {kind: stack, hold_time: 0.4, time_limit: 18}
      out: $out/4/student
      seed: 202
      episodes: 900
  # A hand that is a little off meets the rim, and shows what the teacher does there.
  - collect: {<<: *others, policy: teacher+bias=0.003, task: *insert, out: $out/4/rim, seed: 203, episodes: 600}
  - collect:
      <<: *others
      task:
        - *calmer
        - {<<: *calmer, kind: sweep}
        - {<<: *calmer, kind: drawer}
        - {<<: *calmer, kind: handover}
        - {<<: *calmer, kind: carry}
      out: $out/4/others
      seed: 204
      episodes: 2200
  - collect: {<<: *longer, out: $out/4/tidy, seed: 205, episodes: 192}
  - collect: {<<: *pick, out: $out/4/pick, seed: 206, episodes: 1600}
  # Whether to refuse is settled at the first look, and needs many scenes.
  - collect: &glances
      <<: *others
      policy: teacher+noise=0.002
      task: {kind: pick, time_limit: 0.3}
      out: $out/4/glances
      seed: 207
      episodes: 1600
  - collect: {<<: *glances, task: {kind: tidy, time_limit: 0.3}, out: $out/4/tidy-glances, episodes: 800}
  - build: &planned {<<: *records, stores: $out/4/hard, out: $out/4/hard-shards, paths: planned, refusal_share: 0.1}
  - build: {<<: *planned, stores: $out/4/student, out: $out/4/student-shards}
  - build: {<<: *planned, stores: $out/4/rim, out: $out/4/rim-shards}
  - build: {<<: *planned, stores: $out/4/others, out: $out/4/other-shards, refusal_share: 0.2}
  - build: {<<: *planned, stores: $out/4/tidy, out: $out/4/tidy-shards}
  - build: {<<: *refusals, stores: $out/4/pick, out: $out/4/pick-shards, paths: planned}
  - build: {<<: *planned, stores: $out/4/glances, out: $out/4/glance-shards, refusal_share: 1}
  - build: {<<: *planned, stores: $out/4/tidy-glances, out: $out/4/tidy-glance-shards, refusal_share: 1}
  - train:
      <<: *later
      shards:
        - $out/4/hard-shards
        - $out/4/student-shards
        - $out/4/rim-shards
        - $out/4/other-shards
        - $out/4/tidy-shards
        - $out/4/pick-shards
        - $out/4/glance-shards
        - $out/4/tidy-glance-shards
      init: $out/3/sys1
      out: $out/4/sys1
      steps: 2100

  - collect:
      <<: *others
      task:
        - *peg
        - {<<: *peg, name: insert_again}
        - {<<: *peg, name: insert_once_more}
        - *calmer
        - {<<: *calmer, kind: stack}
        - {<<: *calmer, kind: sweep}
        - {<<: *calmer, kind: drawer}
        - {<<: *calmer, kind: handover}
        - {<<: *calmer, kind: carry}
      out: $out/5/others
      seed: 211
      episodes: 3150
  - collect:
      <<: *others
      policy: sys1:$out/4/sys1
      device: cuda
      task: {<<: *insert, time_limit: 15}
      out: $out/5/student
      seed: 212
      episodes: 1000
  - collect: {<<: *longer, out: $out/5/tidy, seed: 213, episodes: 128}
  - collect: {<<: *pick, out: $out/5/pick, seed: 214, episodes: 1280}
  - collect: {<<: *glances, out: $out/5/glances, seed: 215, episodes: 1200}
  - collect: {<<: *glances, task: {kind: tidy, time_limit: 0.3}, out: $out/5/tidy-glances, seed: 215, episodes: 640}
  - build: {<<: *planned, stores: $out/5/others, out: $out/5/other-shards, refusal_share: 0.2}
  - build: {<<: *planned, stores: $out/5/student, out: $out/5/student-shards}
  - build: {<<: *planned, stores: $out/5/tidy, out: $out/5/tidy-shards}
  - build: {<<: *refusals, stores: $out/5/pick, out: $out/5/pick-shards, paths: planned}
  - build: {<<: *planned, stores: $out/5/glances, out: $out/5/glance-shards, refusal_share: 1}
  - build: {<<: *planned, stores: $out/5/tidy-glances, out: $out/5/tidy-glance-shards, refusal_share: 1}
  - train:
      <<: *later
      shards:
        - $out/5/other-shards
        - $out/5/student-shards
        - $out/5/tidy-shards
        - $out/5/pick-shards
        - $out/5/glance-shards
        - $out/5/tidy-glance-shards
      init: $out/4/sys1
      out: $out/sys1
      learning_rate: 8.0e-4
      steps: 6350
  - evaluate: &run
      task: [pick, place, stack, sweep, drawer, insert, tidy, handover, carry]
      policy: sys1:$out/sys1
      trials: 900
      out: $out/run
      device: cuda
      renderer: egl
  - evaluate: {<<: *run, task: pick, suite: abstain, trials: 400, out: $out/abstain}
