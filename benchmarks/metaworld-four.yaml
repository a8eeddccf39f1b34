# For --env metaworld:MT10#...: four tasks whose objects show at 48 px, from the two fixed cameras.
only: [door-open-v3, drawer-open-v3, button-press-topdown-v3, window-open-v3]
cameras: {corner: render.corner, front: render.front}
