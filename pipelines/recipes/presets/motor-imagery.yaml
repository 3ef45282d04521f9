description: Imagined movement from EEG. FastICA against blinks, then mu and beta covariances.
window_ms: 1000
hop_ms: 100
selects: true
adaptive: true
signal:
  - {stage: filter, highpass_hz: 1, lowpass_hz: 40, order: 2}
  - {stage: repair}
  - {stage: ica, kinds: [eye]}
branches:
  - signal: [{stage: filter, highpass_hz: 8, lowpass_hz: 14}]
    features: [{stage: tangent_space, recentre: true}]
  - signal: [{stage: filter, highpass_hz: 14, lowpass_hz: 30}]
    features: [{stage: tangent_space, recentre: true}]
classifiers:
  - {stage: logistic, penalty: 10, standardize: false}
