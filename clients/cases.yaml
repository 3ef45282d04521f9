# What every controller must do. tests/clients plays each case to each client, from a service that has just started.
#
# send: a message, which the service then repeats as its heartbeat. `age_ms` is how long it waited on the way.
# do: freeze (send nothing more), die (close every connection), or restart (with its clock so far ahead).
# expect: waits for a command. One without a label or controls is a stop.
# never: a label that no command may have. events: all that are given, in order. lost: how many are reported lost.

a command with its controls and its mode:
  steps:
    - send: {state: active, label: écart, controls: {speed: 0.5, angle: null}, mode: wrist, novelty: [1]}
    - expect: {state: active, label: écart, controls: [0.5, null], mode: wrist}

a stop with its reason:
  steps:
    - send: {state: active, label: fist, controls: {speed: 0.25}}
    - expect: {state: active, label: fist, controls: [0.25]}
    - send: {state: rejected, reason: unknown_movement, prediction: fist, controls: {speed: 0}}
    - expect: {state: rejected, reason: unknown_movement}
    - send: {state: asleep, reason: asleep, mode: grip, prediction: fist}
    - expect: {state: asleep, reason: asleep, mode: grip}

expiry:
  steps:
    - send: {state: active, label: fist, valid_for_ms: 400}
    - expect: {state: active, label: fist}
    - do: freeze
    - expect: {state: no_link}
      within_ms: 1500  # Before a client gives a silent link up.

a backlog:
  never: stale
  steps:
    - send: {state: active, label: stale, controls: {speed: 1}, age_ms: 5000}
    - expect: {state: no_link}
    - send: {state: active, label: fist}
    - expect: {state: active, label: fist}

a dead link:
  steps:
    - send: {state: active, label: fist, controls: {speed: 1}, valid_for_ms: 400}
    - expect: {state: active, label: fist, controls: [1]}
    - do: die
    - expect: {state: no_link}
      within_ms: 1500
    - do: restart
      clock_s: 0

an unknown state:
  never: novel
  steps:
    - send: {state: dozing, label: novel, controls: {speed: 1}}
    - expect: {state: dozing}
    - send: {state: idle, age_ms: 5000}
    - expect: {state: no_link}

a restart on another clock:
  never: stale
  events: [active fist, active open]
  steps:
    - send: {state: active, label: fist, event: {gesture: fist, sample: 9}, events: 1}
    - expect: {state: active, label: fist}
    - do: restart
      clock_s: 1000
    - send: {state: active, label: stale, age_ms: 5000}
    - expect: {state: no_link}
    - do: restart
      clock_s: -1000
    - send: {state: active, label: open, event: {gesture: open, sample: 9}, events: 1}
    - expect: {state: active, label: open}

brief gestures are given once each:
  events: [active snap, active snap, active tap]
  steps:
    - send: {state: active, label: snap, event: {gesture: snap, sample: 10}, events: 1}
    - send: {state: rejected, reason: repeat, events: 1}
    - send: {state: active, label: snap, event: {gesture: snap, sample: 20}, events: 2}
    - send: {state: active, label: snap, event: {gesture: snap, sample: 20}, events: 2, fresh: false}
    - send: {state: active, label: tap, event: {gesture: tap, sample: 30}, events: 3}
    - send: {state: rejected, reason: unsure, events: 3}
    - expect: {state: rejected, reason: unsure}

events that come late or never:
  never: stale
  events: [late, active target]
  lost: 3
  steps:
    - send: {state: active, label: stale, event: {marker: row 1, sample: 10}, events: 1, age_ms: 90000}
    - send: {state: active, label: target, event: {marker: row 4, sample: 40}, events: 4}
    - send: {state: idle, reason: between_events, events: 5}
    - expect: {state: idle, reason: between_events}
