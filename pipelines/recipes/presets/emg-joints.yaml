description: Several joints at once from surface EMG, from cues alone. A class for each combination, with LDA and a perceptron.
window_ms: 250
hop_ms: 25
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, notch_hz: [50, 60]}
features:
  - {stage: hudgins, log: true}
  - {stage: relative_amplitude}
branches:
  - features: [{stage: tangent_space}]
    most_channels: 32
classifiers:
  - {stage: lda, temperature: 2, shrinkage: 0.1}
  - {stage: mlp, epochs: 10}
speed: {}
joints: {}
