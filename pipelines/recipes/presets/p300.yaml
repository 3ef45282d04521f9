description: Whether a flash was the attended one, from the 800 ms after its marker. xDAWN covariances.
window_ms: 800
hop_ms: 16
epochs: true
selects: true
adaptive: true
signal:
  - {stage: filter, highpass_hz: 1, lowpass_hz: 20, order: 2, notch_hz: [50, 60]}
features:
  - {stage: xdawn}
classifiers:
  - {stage: logistic, penalty: 10, standardize: false}
