description: Taps, snaps and flicks from surface EMG, each commanded once. The amplitudes' course, with extra trees.
window_ms: 1200
hop_ms: 50
brief: true
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, notch_hz: [50, 60]}
features:
  - {stage: course}
classifiers:
  - {stage: extra_trees, trees: 200}
