window_ms: 200
hop_ms: 50
signal:
  - {stage: filter, highpass_hz: 20}
  - {stage: mylab.teager}
features:
  - {stage: mylab.level, floor: 0.001}
classifiers:
  - {stage: mylab.centroid}
