description: Which flickering stimulus is looked at, by filter-bank CCA. It needs no training data.
window_ms: 1500
hop_ms: 100
trial_ms: 3000
adaptive: true
signal:
  - {stage: filter, highpass_hz: 2, lowpass_hz: 90, notch_hz: [50, 60]}
branches:
  - resample_hz: 256
    features: [{stage: fbcca}]
classifiers:
  - {stage: largest}
