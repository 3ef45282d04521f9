description: Gestures from surface EMG. Hudgins' time-domain features and LDA, the usual baseline.
window_ms: 200
hop_ms: 50
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, notch_hz: [50, 60]}
features:
  - {stage: hudgins}
classifiers:
  - {stage: lda}
speed: {}
