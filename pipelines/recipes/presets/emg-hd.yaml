description: Gestures from high-density EMG, 64 to 256 channels. Each channel's amplitudes, with LDA and extra trees.
window_ms: 200
hop_ms: 50
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, notch_hz: [50, 60]}
  - {stage: reference}
features:
  - {stage: relative_amplitude}
branches:
  - signal: [{stage: filter, lowpass_hz: 120}]
    features: [{stage: hudgins, log: true}]
  - signal: [{stage: filter, highpass_hz: 120}]
    features: [{stage: hudgins, log: true}]
classifiers:
  - {stage: lda, temperature: 4}
  - {stage: extra_trees, trees: 100}
speed: {}
