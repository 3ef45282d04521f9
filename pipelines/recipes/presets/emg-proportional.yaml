description: Forces or joints from surface EMG. The amplitudes and their course, with the mean of ridge, extra trees and boosting.
window_ms: 260
hop_ms: 25
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, notch_hz: [50, 60]}
features:
  - {stage: course, parts: 4}
branches:
  - window_ms: 150
    features: [{stage: hudgins}, {stage: bayesian_envelope}]
regressors:
  - {stage: ridge}
  - {stage: extra_trees}
  - {stage: gradient_boosting}
