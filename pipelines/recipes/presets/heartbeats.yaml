description: Each heartbeat in one ECG lead as N, S or V, and the heart rate. It is no diagnosis. Extra trees.
window_ms: 400
hop_ms: 25
epochs: beats
adaptive: true
signal:
  - {stage: filter, highpass_hz: 0.7, lowpass_hz: 35, order: 2, notch_hz: [50, 60], notch_width_hz: 4}
features:
  - {stage: beats}
classifiers:
  - {stage: extra_trees, trees: 150, min_leaf_windows: 2}
