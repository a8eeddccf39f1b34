# One of three to five objects, asked for by its name alone. Give a folder as --objects.
scenes: 200
conditions:
  - task:
      name: scanned
      objects: [3, 5]
      naming: {shape: 1}
      approach_share: 0
      keep_out_share: 0
      change_share: 0
      troubles: {}
