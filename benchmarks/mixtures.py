"""EEG with known artifacts. With `data`, the heartbeat and the muscle are real. Maps are simulated."""

import numpy as np
from scipy.signal import butter, resample_poly, sosfiltfilt

from nervelane.pipelines import read_recording
from nervelane.pipelines.channels.montage import places

BLINKS_S = (4.1, 24.9, 42.8, 73.2, 92.1, 135.5, 162.5, 165.9, 168.2, 171.2, 179.5, 183.4, 208.2, 224.0)
"""Where FPz of eeg_blinks, at 1-10 Hz, peaks above 100 µV."""
KINDS = ("eye", "heart", "muscle", "mains")


def passed(signal, low_hz, high_hz, rate_hz, order=4):
    return sosfiltfilt(butter(order, (low_hz, high_hz), "bandpass", fs=rate_hz, output="sos"), signal, axis=0)


def rrmse(found, truth):
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def far_from_blinks(samples, rate_hz, seconds=1.0):
    return np.abs(np.arange(samples)[:, None] / rate_hz - BLINKS_S).min(axis=1) > seconds


def real_background(data):
    """The scalp channels of eeg_blinks at 1-40 Hz, without blinks: the signal, the channels and the rate."""
    recording = read_recording(data / "eeg_blinks/eeglab_data.set")
    scalp = [column for column, name in enumerate(recording.channels) if "EOG" not in name]
    signal = passed(recording.read(0, recording.samples)[:, scalp], 1, 40, recording.rate_hz)
    kept = far_from_blinks(len(signal), recording.rate_hz)
    return signal[kept], [recording.channels[column] for column in scalp], recording.rate_hz


def bump(spots, centre, width):
    """A map that falls off from `centre`, at the electrodes' `spots`."""
    weights = np.exp(-np.linalg.norm(spots - centre, axis=1) / width)
    return weights / weights.max()


def simulated_background(channels, seconds, rate_hz, seed):
    """Sources with a 1/f spectrum and an alpha peak, that wax and wane, under sensor noise."""
    random, samples, count = np.random.default_rng(seed), round(seconds * rate_hz), 2 * len(channels)
    hz = np.fft.rfftfreq(samples, 1 / rate_hz)[:, None]
    shape = (hz > 0.5) / (1 + hz) + random.uniform(0, 0.5, count) * np.exp(-0.5 * (hz - 10) ** 2)
    sources = np.fft.irfft(
        np.fft.rfft(random.standard_normal((samples, count)), axis=0) * shape, samples, axis=0
    )
    swells = np.exp(0.4 * random.standard_normal((int(seconds) + 1, count)))
    sources *= swells[(np.arange(samples) / rate_hz).astype(int)]
    spots = places(channels)
    maps = np.array([bump(spots, centre, 0.35) for centre in random.uniform(-0.9, 0.9, (count, 2))])
    signal = sources @ maps
    return 15 * signal / signal.std() + random.standard_normal(signal.shape)


def course(kind, samples, rate_hz, random, data=None):
    """An artifact in µV, where it is largest."""
    time_s = np.arange(samples) / rate_hz
    if kind == "eye":
        found = np.zeros(samples)
        for peak_s in np.cumsum(random.uniform(1, 7, samples // int(rate_hz))):
            width_s = np.where(time_s < peak_s, 0.05, 0.09) * random.uniform(0.8, 1.3)
            found += random.uniform(100, 250) * np.exp(-0.5 * ((time_s - peak_s) / width_s) ** 2)
        return found
    if kind == "mains":
        return 30 * np.sin(2 * np.pi * 50.02 * time_s)
    if data is not None:
        file = "ecg_mitbih/100_5min.hea" if kind == "heart" else "emg_3dc/participant03.npz"
        real = read_recording(data / file)
        lead = real.read(0, real.samples)[:, 0].astype(float)
        lead = resample_poly(lead - lead.mean(), round(rate_hz), round(real.rate_hz))
        found = passed(
            np.resize(np.roll(lead, random.integers(len(lead))), samples), 1, 0.47 * rate_hz, rate_hz
        )
    elif kind == "heart":
        found = np.zeros(samples)
        for beat_s in np.cumsum(random.normal(0.85, 0.04, int(time_s[-1] / 0.7))):
            r_wave, t_wave = (time_s - beat_s) / 0.014, (time_s - beat_s - 0.25) / 0.05
            found += (1 - r_wave**2 / 2) * np.exp(-0.5 * r_wave**2) + 0.2 * np.exp(-0.5 * t_wave**2)
    else:
        tense = (random.random(int(time_s[-1]) + 1) < 0.3)[time_s.astype(int)]
        found = passed(random.standard_normal(samples), 20, min(0.47 * rate_hz, 200), rate_hz, 2) * (
            tense + 0.1
        )
    return found / found.std() * (12 if kind == "heart" else 25)


def scalp_map(kind, spots, random):
    if kind == "eye":
        return bump(spots, (random.uniform(-0.1, 0.1), 1.2), random.uniform(0.4, 0.6))
    if kind == "muscle":
        return bump(spots, (random.choice([-1.1, 1.1]), random.uniform(-0.3, 0.3)), 0.25)
    if kind == "heart":
        angle = random.uniform(0, 1)
        return spots @ (np.cos(angle), np.sin(angle))
    return random.uniform(0.2, 1, len(spots))


def artifacts(kinds, channels, samples, rate_hz, seed, data=None, turned_deg=0):
    """Each kind's time course and its map, under a cap that may sit turned."""
    random, turn = np.random.default_rng(seed), np.radians(turned_deg)
    spots = places(channels) @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    return {
        kind: (course(kind, samples, rate_hz, random, data), scalp_map(kind, spots, random)) for kind in kinds
    }


def mixed(truth, parts):
    return truth + sum(np.outer(*part) for part in parts.values())
