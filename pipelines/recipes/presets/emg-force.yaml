description: A grip and its force from surface EMG. As emg, with a regression for each gesture.
window_ms: 200
hop_ms: 25
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, notch_hz: [50, 60]}
features:
  - {stage: hudgins, log: true}
  - {stage: relative_amplitude}
branches:
  - features: [{stage: tangent_space}]
    most_channels: 64
  - signal: [{stage: filter, lowpass_hz: 80}]
    features: [{stage: tangent_space}, {stage: relative_amplitude}]
    most_channels: 24
  - signal: [{stage: filter, highpass_hz: 80, lowpass_hz: 180}]
    features: [{stage: tangent_space}, {stage: relative_amplitude}]
    most_channels: 24
  - signal: [{stage: filter, highpass_hz: 180}]
    features: [{stage: tangent_space}, {stage: relative_amplitude}]
    most_channels: 24
classifiers:
  - {stage: lda, temperature: 4}
  - {stage: extra_trees, trees: 100}
speed: {}
forces: true
