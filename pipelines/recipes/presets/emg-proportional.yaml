description: Several forces or joints at once from surface EMG. Amplitudes, with the mean of ridge and extra trees.
window_ms: 150
hop_ms: 50
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, notch_hz: [50, 60]}
features:
  - {stage: hudgins}
regressors:
  - {stage: ridge}
  - {stage: extra_trees}
