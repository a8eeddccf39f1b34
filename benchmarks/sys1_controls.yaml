# Closed-loop controls for Sys1. Each scene is run once for each of two targets.
scenes: 60
variants: [base, other_target]
conditions:
  - task: &plain
      name: two_targets
      naming: {colour: 1, shape: 1, colour_shape: 1}
      approach_share: 0
      keep_out_share: 0
      change_share: 0
      troubles: {}
  # Unlike in `study`, a third of these name the target by a noun alone, which training never had.
  - split: test
    cluster: object
    task:
      <<: *plain
      name: unseen_families
      held_out: {assets: test, rigs: train, layouts: train, wordings: train}
  - task: {<<: *plain, name: empty_grasp, troubles: {empty_grasp: 1}}
  - task: {<<: *plain, name: changed_instruction, change_share: 1}
