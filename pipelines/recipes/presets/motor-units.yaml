description: The firings of single motor units in high-density EMG, with each one's rate as a control. Needs no labels.
window_ms: 400
hop_ms: 10
adaptive: true
signal:
  - {stage: filter, highpass_hz: 20, lowpass_hz: 500, order: 2, notch_hz: [50, 60], notch_width_hz: 8}
features:
  - {stage: motor_units}
regressors:
  - {stage: firing_rates}
rest_gate: false
