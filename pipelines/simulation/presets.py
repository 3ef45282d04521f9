"""The simulated signal that each preset is for."""

from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg, SimulatedFlicker, record_flashes
from nervelane.pipelines.simulation.emg import SimulatedEmg


def simulated_for(preset: str, seed: int) -> Recording:
    """A calibration's worth. Any other recipe gets the armband."""
    match preset:
        case "motor-imagery":
            return record(SimulatedEeg(seed), 6)
        case "ssvep":
            return record(SimulatedFlicker(seed), 2)
        case "p300":
            return record_flashes(seed, 200)
        case "emg-proportional":
            return SimulatedEmg(seed).record_forces(90)
        case "emg-hd":
            return record(SimulatedEmg(seed, channels=64), 2)
    return record(SimulatedEmg(seed), 3)
