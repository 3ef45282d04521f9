"""The simulated signal that each preset is for."""

from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.simulation.amplifier import Amplifier, record
from nervelane.pipelines.simulation.eeg import SimulatedEeg, SimulatedFlicker, SimulatedReader, record_flashes
from nervelane.pipelines.simulation.emg import SimulatedEmg, SimulatedTaps
from nervelane.pipelines.simulation.grid import SimulatedGrid
from nervelane.pipelines.simulation.heart import record_beats


def amplifier_for(preset: str, seed: int) -> Amplifier | None:
    """Any other recipe gets the armband. None for the presets whose signal doesn't follow cues."""
    match preset:
        case "motor-imagery" | "neurofeedback":
            return SimulatedEeg(seed)
        case "ssvep":
            return SimulatedFlicker(seed)
        case "emg-hd":
            return SimulatedEmg(seed, channels=64)
        case "emg-brief":
            return SimulatedTaps(seed)
        case "motor-units":
            return SimulatedGrid(seed)
        case "p300":
            return SimulatedReader(seed)
        case "emg-proportional" | "heartbeats":
            return None
    return SimulatedEmg(seed)


def simulated_for(preset: str, seed: int) -> Recording:
    """A calibration's worth."""
    if preset == "motor-units":
        return SimulatedGrid(seed).record(15)
    if preset == "heartbeats":
        return record_beats(seed, 240)
    if preset == "p300":
        return record_flashes(seed, 200)
    if (amplifier := amplifier_for(preset, seed)) is not None:
        return record(amplifier, {"motor-imagery": 6, "ssvep": 2, "emg-hd": 2, "emg-brief": 6}.get(preset, 3))
    return SimulatedEmg(seed).record_forces(90)
