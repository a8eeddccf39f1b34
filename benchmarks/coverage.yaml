# Which cases does a model of `pick` cover? The first condition is ordinary, and each other has one change.
# rollyard evaluate --env world:reference --policy sys1:reference --suite benchmarks/coverage.yaml --seed 25 --out DIR
scenes: 100
variants: [base]
conditions:
  - task: {name: ordinary, troubles: {}}
  - {split: test, task: {name: unseen_objects, troubles: {}, held_out: {rigs: train, layouts: train, wordings: train}}}
  - task: {name: moved_camera, troubles: {}, camera_jitter: 0.1}
  - task: {name: another_task, kind: place}
