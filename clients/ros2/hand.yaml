nervelane:
  ros__parameters:
    pipeline: hand
    joints: [grip, wrist]
    # For each label, every joint's velocity at full speed. Any other label stops them all.
    moves:
      fist: [1.0, 0.0]
      open: [-1.0, 0.0]
      flexion: [0.0, 1.5]
      extension: [0.0, -1.5]
    # For each of a regression's velocities, what one unit of it adds to every joint's. Never list a position.
    controls:
      grip: [1.0, 0.0]
      wrist: [0.0, 1.5]
