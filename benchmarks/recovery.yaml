# Staged failures to recover from, beside scenes with none.
scenes: 100
conditions:
  - task: &plain
      name: undisturbed
      naming: {colour: 1, shape: 1, colour_shape: 1}
      approach_share: 0
      keep_out_share: 0
      change_share: 0
      troubles: {}
  - task: {<<: *plain, name: empty_grasp, troubles: {empty_grasp: 1}}
  - task: {<<: *plain, name: position_error, troubles: {position_error: 1}}
  - task: {<<: *plain, name: object_moves, troubles: {object_moves: 1}}
