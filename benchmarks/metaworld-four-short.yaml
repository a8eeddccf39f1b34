# As metaworld-four.yaml, for training data. A policy that has failed by then is mostly stuck.
only: [door-open-v3, drawer-open-v3, button-press-topdown-v3, window-open-v3]
cameras: {corner: render.corner, front: render.front}
step_limit: 200
