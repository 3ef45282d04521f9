description: Which flickering stimulus is looked at, by CCA. With a calibration, also by narrow bands' covariances.
window_ms: 1500
hop_ms: 100
trial_ms: 3000
selects: true
adaptive: true
signal:
  - {stage: filter, highpass_hz: 2, lowpass_hz: 90, notch_hz: [50, 60]}
branches:
  - resample_hz: 256
    features: [{stage: flicker}, {stage: flicker_bands}]
classifiers:
  - {stage: attended}
