description: Band powers and their ratios against a recorded baseline, for neurofeedback. It needs no labels.
window_ms: 1000
hop_ms: 100
adaptive: true
signal:
  - {stage: filter, highpass_hz: 1, order: 2, notch_hz: [50, 60], notch_width_hz: 4}
features:
  - {stage: band_power, bands_hz: [[1, 4], [4, 8], [8, 13], [12, 16], [13, 30], [30, 45]]}
regressors:
  - stage: baseline
    controls:
      - {name: theta, band_hz: [4, 8]}
      - {name: alpha, band_hz: [8, 13]}
      - {name: smr, band_hz: [12, 16]}
      - {name: beta, band_hz: [13, 30]}
      - {name: theta_beta, band_hz: [4, 8], over_hz: [13, 30]}
      - {name: alpha_theta, band_hz: [8, 13], over_hz: [4, 8]}
    artifacts:
      - {band_hz: [1, 4], over_db: 9}
      - {band_hz: [30, 45], over_db: 8}
rest_gate: false
