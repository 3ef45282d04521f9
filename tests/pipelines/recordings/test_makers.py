"""Simulated signal in the layouts of makers' programs. Channel n has an RMS of 50 n."""

import json
from pathlib import Path

import ezc3d
import numpy as np
import pandas
import pytest
import scipy.io

from nervelane.pipelines import RecordingError, read_recording
from tests.pipelines.recordings.files import Xdf, spans, whole, write_edf

EXPORTS = Path(__file__).parents[2] / "fixtures/exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text())
RNG = np.random.default_rng(3)
SIGNAL = (RNG.standard_normal((600, 2)) * [50, 100]).round(3)
NOISE = RNG.standard_normal((600, 9)).round(3)
MV = (SIGNAL / 1000).round(6)


@pytest.mark.parametrize("name", EXPECTED)
def test_exports(name):
    expected = dict(EXPECTED[name])
    flags = dict(zip(expected["flags"][::2], expected["flags"][1::2], strict=True))
    recording = read_recording(EXPORTS / name, rate_hz=flags.get("--rate"), unit=flags.get("--unit"))
    found = {
        "flags": expected["flags"],
        "rate": pytest.approx(recording.rate_hz, rel=1e-4),
        "channels": len(recording.channels),
        "samples": recording.samples,
        "unit": recording.unit,
        "labels": sorted(recording.classes),
        "events": len(recording.trials),
        "segments": len(recording.segments),
    }
    expected.setdefault("segments", 1)
    assert {key: found[key] for key in expected} == expected
    rms = whole(recording).std(axis=0)
    np.testing.assert_allclose(rms, 50 * np.arange(1, len(rms) + 1), rtol=0.02)


def rows(form, count=600, rate_hz=1000):
    """`form` is filled in for each sample. `x` is another sensor's noise."""
    return "".join(
        form.format(n=n, t=n / rate_hz, ms=n * 1000 / rate_hz, uv=SIGNAL[n], mv=MV[n], x=NOISE[n]) + "\n"
        for n in range(count)
    )


def slower(n, text, absent):
    return text if n < 60 else absent


PAIR = "{uv[0]},{uv[1]}"
LABCHART = "Interval=\t0.001 s\nExcelDateTime=\t4.3e+04\t1/2/2019 10:00\nTimeFormat=\tStartOfBlock\n"
LABCHART += "ChannelTitle=\tFlexor\tExtensor\nRange=\t2.000 mV\t5.000 mV\nTopValue=\t2\t5\n"
DISCOVER = (
    "Application:, Trigno Discover (1.6.4)\nDate/Time:, 5/2/2023 3:00\nCollection Length (seconds):, 0.6\n"
)
LAYOUTS = {
    "a period": "Sampling interval: 1 ms\nUnits: uV\na,b\n" + rows(PAIR),
    "kilohertz, and a unit in words": "fs = 1 kHz\nAll values in millivolts\na,b\n" + rows("{mv[0]},{mv[1]}"),
    "a stimulus's frequency": "Frequency: 12 Hz\ntime,a_uV,b_uV\n" + rows("{t}," + PAIR),
    "rates in the names": "a (uV) (1000 Hz),b (uV) (1000 Hz)\n" + rows(PAIR),
    "minutes": "Time (min),a_uV,b_uV\n"
    + "".join(f"{n / 6e4:.9f},{a},{b}\n" for n, (a, b) in enumerate(SIGNAL)),
    "milliseconds in words": "Time in milliseconds,a_uV,b_uV\n" + rows("{ms}," + PAIR),
    "units after commas": '"Time,s";"a,uV";"b,uV";"Knee,deg"\n' + rows("{t};{uv[0]};{uv[1]};{x[0]}"),
    "colons after units": "Time(s):\ta(uV):\tb(uV):\tImu_1_Acc_X(g):\n"
    + rows("{t}\t{uv[0]}\t{uv[1]}\t{x[0]}"),
    "points that a spreadsheet left": "t;a_uV;b_uV\n"
    + rows("{t};{uv[0]};").replace(".", ",").replace("\n", "{:.5f}\n").format(*SIGNAL[:, 1]),
    "a table of facts first": "type,begin_time,frequency,count\nrecord,0,1000,600\n\n"
    + "time,Activity,Marker,a (uV),b (uV)\n"
    + rows("{t},Walk,," + PAIR),
    "LabChart": LABCHART + rows("{t}\t{mv[0]}\t{mv[1]}"),
    "LabChart without times": LABCHART + rows("{mv[0]}\t{mv[1]}"),
    "BIOPAC without times": "a.acq\n1 msec/sample\n3 channels\nEMG (30 - 500 Hz)\nmV\nClench\nkg\nEMG\nmV\n"
    + "CH1,CH2,CH40,\n600,600,600,\n"
    + rows("{mv[0]},{x[0]},{mv[1]},"),
    "BIOPAC with counts in words": "a.acq\n1 msec/sample\n2 channels\nA\nmV\nB\nmV\n"
    + "sec,CH1,CH2,\n,600 samples,600 samples,\n"
    + rows("{t},{mv[0]},{mv[1]},"),
    "Trigno Discover": DISCOVER
    + "Sensor 1 (82703),, Sensor 2 (82704),\nsensor mode: 50,, sensor mode: 50,\n"
    + "EMG 1 (mV), ACC X (G), EMG 1 (mV), GYRO X (deg/s)\n1000 Hz, 100 Hz, 1000 Hz, 100 Hz\n"
    + "0.001 s, 0.01 s, 0.001 s, 0.01 s\n"
    + "".join(f"{a}, {slower(n, 0.5, '')}, {b}{slower(n, ', 0.25', '')}\n" for n, (a, b) in enumerate(MV)),
    "Trigno Discover with times": DISCOVER
    + "Sensor 1 (82703),,,, Sensor 2 (82704),\n"
    + "EMG 1 Time Series (s), EMG 1 (mV), ACC X Time Series (s), ACC X (G), "
    + "EMG 1 Time Series (s), EMG 1 (mV)\n"
    + ", 1000 Hz,, 100 Hz,, 1000 Hz\n, 0.001 s,, 0.01 s,, 0.001 s,, Type, Name, Time (s)\n"
    + "".join(
        f"{n / 1e3},{a},{slower(n, f'{n / 100},0.5', ',')},{n / 1e3},{b}{',,General,Go,0.2' * (n == 0)}\n"
        for n, (a, b) in enumerate(MV)
    ),
    "EMGworks without titles": 'X[s],"L: ACC.X 1",X[s],"L: EMG 1",X[s],"R: EMG 2"\n'
    + "".join(
        f"{slower(n, f'{n / 100},0.5', '0,0')},{n / 1e3},{a}e-6,{n / 1e3},{b}e-6\n"
        for n, (a, b) in enumerate(SIGNAL)
    ),
    "Vicon with events": "Events\n100\nSubject,Context,Name,Time (s),Description\nS,Left,Foot Off,0.2,\n\n"
    + "Devices\n1000\n,,EMG - Voltage,,IMU\nFrame,Sub Frame,TA,SOL,ACCX1\n,,mV,mV,mm/s²\n"
    + "".join(f"{n // 10 + 1},{n % 10},{a},{b},0.5\n" for n, (a, b) in enumerate(MV))
    + "\nTrajectories\n100\n,,S:TOE,,,S:HEE,,\nFrame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm\n"
    + rows("{n},0,{x[0]},{x[1]},{x[2]},{x[3]},{x[4]},{x[5]}", 60),
    "Shimmer": '"sep=\\t"\nS_Timestamp_Unix_CAL\tS_EMG_Status1_CAL\tS_EMG_CH1_CAL\t'
    + "S_EMG_CH2_CAL\tS_Accel_LN_X_CAL\t\n"
    + "ms\tno_units\tmV\tmV\tm/(s^2)\t\n"
    + rows("1700000000{n:03}\t128\t{mv[0]}\t{mv[1]}\t{x[0]}\t"),
    "OpenViBE 1": "Time (s);a (uV);b (uV);Sampling Rate\n"
    + rows("{t};{uv[0]};{uv[1]};").replace(";\n", ";1000\n", 1),
    "EmotivPRO": "title:a, sampling rate:eeg_128;mot_64, samples:600\n"
    + "Timestamp,EEG.Counter,EEG.Interpolated,EEG.AF3,EEG.O1,EEG.RawCq,"
    + "CQ.AF3,MOT.Q0,POW.AF3.Theta,PM.Focus.Raw\n"
    + rows("{t},{n},0," + PAIR + ",{x[0]},4,{x[1]},{x[2]},"),
    "Emotiv's TestBench": "title:a, recorded:01.02.20 10.00.00, sampling:1000, "
    + "labels:COUNTER INTERPOLATED AF3 O1 RAW_CQ GYROX , chan:6, units:emotiv\n"
    + rows("{n}, 0, {uv[0]}, {uv[1]}, {x[0]}, {x[1]},"),
    "EMGworks Analysis, with coarse times": "".join(
        f"Label: {name}->Shift Sampling frequency: 1.000000e+003 Number of points: 600 X start: 0.0 "
        "Unit: Volts Domain Unit: s\t\t\n"
        for name in ("Biceps", "Triceps")
    )
    + "X [s]\tBiceps->Shift [Volts]\tTriceps->Shift [Volts]\n"
    + "".join(f"{20 + n / 1000:.2E}\t{a}E-06\t{b}E-06\n" for n, (a, b) in enumerate(SIGNAL)),
    "one Trigno sensor": DISCOVER
    + "Avanti Sensor 0 (89542)\nsensor mode: 40\nEMG 1 (mV)\n1000 Hz\n0.001 s\n"
    + rows("{mv[0]}"),
    "a local date": "Date,a_uV,b_uV\n" + rows("1/2/2024 9:05:01.{n:03} AM," + PAIR),
    "stamps in pairs": "timestamp,a_uV,b_uV\n"
    + "".join(f"{1700000000000000 + n // 2 * 2000},{a},{b}\n" for n, (a, b) in enumerate(SIGNAL)),
    "other sensors": "t,Add Mag (uV),b (uV),acc_x,GyroY,mag z,Battery %,Alpha_Fp1,lowBeta,Contact Quality 1\n"
    + rows("{t}," + PAIR + ",{x[0]},{x[1]},{x[2]},{x[3]},{x[4]},{x[5]},{x[6]}"),
    "a plotter's names": "10:14:59.000 -> Ready\n" + rows("10:15:00.{n:03} -> a_uV:{uv[0]} b_uV:{uv[1]}"),
    "a monitor past midnight": "23:59:59.000 -> a_uV\tb_uV\n"
    + "".join(
        f"{'23:59:59' if n < 300 else '00:00:00'}.{(n + 700) % 1000:03} -> {a}\t{b}\n"
        for n, (a, b) in enumerate(SIGNAL)
    ),
}


@pytest.fixture
def opened(tmp_path):
    def open_text(content, **options):
        (tmp_path / "export.txt").write_bytes(content.encode())
        return read_recording(tmp_path / "export.txt", **options)

    return open_text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts(opened, layout):
    recording = opened(LAYOUTS[layout])
    assert (recording.rate_hz, recording.unit, recording.breaks) == (1000, "uV", ())
    np.testing.assert_allclose(whole(recording), SIGNAL[:, : 2 - layout.startswith("one ")], atol=1e-6)


def test_channels_get_the_names_that_titles_give(opened):
    assert read_recording(EXPORTS / "biopac_min.txt").channels == ("Flexor", "Extensor")
    assert read_recording(EXPORTS / "biopac_min.txt", channels=["CH2"]).channels == ("Extensor",)
    assert opened(LAYOUTS["Trigno Discover"]).channels == (
        "Sensor 1 (82703): EMG 1",
        "Sensor 2 (82704): EMG 1",
    )


def test_another_rate_or_table_can_be_chosen(opened):
    slow = read_recording(EXPORTS / "delsys_emgworks.csv", channels=["Sensor 1: ACC.X 1"])
    assert (slow.rate_hz, slow.samples, slow.read(0, 1)[0, 0]) == (148.1481, 46, -1.3268)
    held = read_recording(EXPORTS / "delsys_api.csv", targets=["ACC X"]).read_targets(0, 31)[:, 0]
    assert held[[0, 28, 30]].tolist() == [0.6517481, 0.6517481, -0.08707688]
    toe = read_recording(EXPORTS / "vicon_nexus.csv", channels=["Z"])
    assert (toe.rate_hz, toe.samples, toe.read(0, 1)[0, 0]) == (100, 60, 500.3136)
    with pytest.raises(RecordingError, match=r"a at 1000 Hz; b at 500 Hz.*--channels"):
        opened("a (1000 Hz),b (500 Hz)\n" + rows(PAIR))


def test_blocks_under_the_same_header_are_segments(opened):
    block = LAYOUTS["LabChart without times"].replace(f"{MV[7, 1]}\n", f"{MV[7, 1]}\t#* fist \n", 1)
    recording = opened(block + block)
    assert (recording.breaks, spans(recording)) == ((600,), [(7, 7, "fist"), (607, 607, "fist")])
    np.testing.assert_allclose(whole(recording), np.tile(SIGNAL, (2, 1)))


def test_events_in_rows_of_their_own_and_with_times_of_their_own(opened):
    assert spans(read_recording(EXPORTS / "mind_monitor.csv")) == [(300, 300, "/muse/elements/blink")]
    lines = rows("{t}," + PAIR + ",").splitlines(keepends=True)
    recording = opened("".join(["time,a,b,event\n", *lines[:9], "0.0085,,,go\n", ",,,7\n", *lines[9:]]))
    assert (recording.samples, spans(recording)) == (600, [(9, 9, "7"), (9, 9, "go")])
    text = "Time:1000Hz,Epoch,a,b,Event Id,Event Date,Event Duration\n" + rows("{t},0," + PAIR + ",,,")
    recording = opened(text.replace(",,,", ",769:770,0.02:0.03,0:0.1", 1))
    assert spans(recording) == [(20, 20, "769"), (30, 130, "770")]


def test_a_first_sample_that_equals_the_count_of_rows_stays(opened):
    assert opened("a\n" + "599\n" + "512\n511\n" * 299 + "3\n", rate_hz=100).samples == 600


def test_a_sensor_is_known_by_its_unit_beside_channels_without_one(opened):
    assert opened("C3,ACC34(mg),C4\n" + rows("{uv[0]},{x[0]},{uv[1]}"), rate_hz=500).channels == ("C3", "C4")


def test_a_unicorn_without_a_header(opened):
    recording = opened(rows(",".join([PAIR] * 4 + ["{x[0]}"] * 6 + ["93.3,{n},1"])))
    assert (recording.rate_hz, recording.unit, len(recording.channels)) == (250, "uV", 8)


def test_opensignals_names_its_sensors(opened):
    about = {
        "sensor": ["EMG", "EDA", "XYZ"],
        "column": ["nSeq", "DI", "CH1", "CH2", "CH3"],
        "sampling rate": 700,
    }
    recording = opened(
        f"# {json.dumps({'00:07': about})}\n# EndOfHeader\n" + rows("{n}\t0\t{uv[0]}\t{x[0]}\t{x[1]}\t")
    )
    assert (recording.channels, recording.rate_hz, recording.unit) == (("CH1",), 700, "counts")


def test_an_sd_card_with_motion_a_restart_and_a_footer(opened):
    def stretch(counts):
        return "".join(f"{n:02X}{f',{counts}' * 8}{',0010,FFF0,1FA0' * (n % 10 == 0)}\n" for n in range(50))

    text = f"%START AT\n00001C70\n{stretch('FFFFFE')}%STOP AT\n000025BD\n"
    text += f"%START AT\n0000315A\n{stretch('7FFFFF')}"
    recording = opened(f"{text}\n%Total time mS:\n00005F53\n%block, uS\n{stretch('000000')}", rate_hz=250)
    assert (recording.samples, recording.breaks) == (100, (50,))
    np.testing.assert_array_equal(
        whole(opened(text.replace(",", "; ").lower(), rate_hz=250)), whole(recording)
    )
    np.testing.assert_allclose(whole(recording)[[0, 50], 0], [-2 * 4.5e6 / 24 / (2**23 - 1), 4.5e6 / 24])


@pytest.mark.parametrize("stated", ["", "Sample rate: 250 Hz\n"])
def test_bursts_are_no_gaps_but_a_loss_between_them_is(opened, stated):
    taken = np.arange(3000) / 250
    taken[1200:] += 0.6
    stamps = np.repeat(taken[119::120] + np.abs(NOISE[:25, 0]) / 100, 120) + np.arange(3000) % 120 * 1e-5
    lines = [f"{1.7e9 + stamp:.6f},{SIGNAL[n % 600, 0]}\n" for n, stamp in enumerate(stamps[:2900])]
    recording = opened(f"{stated}timestamp,emg\n" + "".join(lines))
    assert (recording.rate_hz, recording.breaks) == (250, (1200,))


@pytest.mark.parametrize(
    ("counter", "breaks"),
    [
        (np.arange(600) % 16, ()),
        (np.delete(np.arange(601) % 256, 300), (300,)),
        (np.delete(np.arange(610) % 256, range(250, 260)), (250,)),
        (np.arange(600) * 2 % 256, ()),  # A Daisy's.
        (np.arange(600) // 12, ()),  # A number for each packet.
        (np.tile([0, *np.repeat(np.arange(101, 201), 2)], 3)[:600], ()),  # A Ganglion's.
    ],
)
def test_a_counter_that_skips_is_a_gap_in_any_format(tmp_path, counter, breaks):
    np.savez(tmp_path / "a.npz", x=SIGNAL, fs=200, counter=counter)
    recording = read_recording(tmp_path / "a.npz")
    assert recording.breaks == breaks
    assert recording.warnings == ('a.npz has lost samples: "counter" skips once.',) * len(breaks)


@pytest.mark.parametrize(
    ("idle", "heights", "codes"), [(0, (5, 5), "11"), (5, (0, 0), "11"), (0.2, (3, 1), "21")]
)
def test_a_noisy_analog_trigger(tmp_path, idle, heights, codes):
    trigger = np.full(600, float(idle))
    trigger[100:120], trigger[400:420] = heights
    np.savez(tmp_path / "a.npz", x=SIGNAL, fs=200, trigger=trigger + NOISE[:, 0] / 50)
    assert spans(read_recording(tmp_path / "a.npz")) == [(100, 100, codes[0]), (400, 400, codes[1])]


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        ([-1, 0, 1], {}, ("0", "1")),
        ([-1, 1, 1], {}, ("-1", "1")),
        ([-1, 0, 1], {"labels": "-1,1"}, ("-1", "1")),
    ],
)
def test_minus_one_is_no_label_unless_it_is_a_class(tmp_path, values, options, classes):
    np.savez(tmp_path / "a.npz", x=SIGNAL, fs=200, label=np.repeat(values, 200))
    assert read_recording(tmp_path / "a.npz", **options).classes == classes


def test_the_nearest_bids_events_apply_with_their_labels_in_value(tmp_path):
    (folder := tmp_path / "sub-01/emg").mkdir(parents=True)
    path = write_edf(folder / "sub-01_task-grip_run-1_emg.edf", {"a": (SIGNAL[:, 0], 200, "uV")})
    for name, label in [
        ("task-grip", "far"),
        ("sub-01/sub-01_task-grip", "near"),
        ("sub-01/emg/sub-01_run-2", "x"),
    ]:
        text = f"onset\tduration\ttrial_type\tvalue\n0.5\t1\tn/a\t{label}\n"
        (tmp_path / f"{name}_events.tsv").write_text(text)
    assert not read_recording(path).trials  # Outside a dataset, other folders are not searched.
    (tmp_path / "dataset_description.json").write_text("{}")
    assert spans(read_recording(path)) == [(100, 300, "near")]


@pytest.mark.parametrize(
    ("name", "about"),
    [
        ("collection_details.json", {"num_reps": 1, "class_map": {"0": "Hand_Close", "1": "No_Motion"}}),
        (
            "metadata.json",
            {
                "num_reps": 1,
                "data/R_0_C_0.csv": {"class_idx": 0, "class_name": "Hand_Close"},
                "data/R_0_C_1.csv": {"class_idx": 1, "class_name": "No_Motion"},
            },
        ),
    ],
)
def test_libemg_names_its_classes(tmp_path, name, about):
    (tmp_path / name).write_text(json.dumps(about))
    for number in range(2):
        (tmp_path / f"R_0_C_{number}.csv").write_text(rows(PAIR))
    assert spans(read_recording(tmp_path, rate_hz=200)) == [(0, 600, "Hand_Close"), (600, 1200, "No_Motion")]


def test_an_epoched_eeglab_file_is_called_that(tmp_path):
    about = {"trials": 3, "nbchan": 2, "pnts": 200, "srate": 200, "data": SIGNAL.T.reshape(2, 200, 3)}
    scipy.io.savemat(tmp_path / "a.set", {"EEG": about}, appendmat=False)
    with pytest.raises(RecordingError, match=r"a\.set is an epoched EEGLAB file"):
        read_recording(tmp_path / "a.set")


def test_c3d_as_ezc3d_writes_it(tmp_path, caplog):
    file = ezc3d.c3d()
    points, analog = file["parameters"]["POINT"], file["parameters"]["ANALOG"]
    points["RATE"]["value"], points["LABELS"]["value"] = [100], ["TOE"]
    analog["RATE"]["value"], analog["LABELS"]["value"] = [1000], ["TA", "Force.Fz1", "SOL"]
    analog["UNITS"]["value"] = ["mV", "N", "mV"]
    file["data"]["points"] = np.ones((4, 1, 60))
    file["data"]["analogs"] = np.stack([MV[:, 0], NOISE[:, 0], MV[:, 1]])[None]
    file.add_event([0, 0.25], "Left", "Foot Off")
    file.add_event([0, 0.5], "General", "fist")
    file.write(str(path := tmp_path / "a.c3d"))
    recording = read_recording(path)
    assert (recording.channels, recording.rate_hz, recording.unit) == (("TA", "SOL"), 1000, "uV")
    assert spans(recording) == [(250, 250, "Left Foot Off"), (500, 500, "fist")]
    np.testing.assert_allclose(whole(recording), SIGNAL, atol=1e-4)
    path.write_bytes(path.read_bytes()[:-2000])
    assert read_recording(path).samples < 600
    assert "cut off" in caplog.text


STREAMS = [
    ("UN-2019.05.51", 17, 8),
    ("obci_eeg1", 8, 8),
    (
        "EmotivDataStream",
        [(n, "", "") for n in ("Timestamp", "Counter", "Interpolate", "AF3", "O1", "Q0")],
        2,
    ),
    ("amp", [("a", "", "uV"), ("b", "Gyroscope", ""), ("Alpha_TP9", "EEG", "uV"), ("x", "", "g")], 1),
]


@pytest.mark.parametrize(("name", "channels", "count"), STREAMS)
def test_streams_share_the_table_of_devices(tmp_path, name, channels, count):
    width = channels if isinstance(channels, int) else len(channels)
    file = Xdf().stream(1, name, "EEG", channels, 250, "float32")
    recording = read_recording(file.signal(1, 0, 250, np.ones((50, width))).save(tmp_path / "a.xdf"))
    assert (len(recording.channels), recording.unit) == (count, "uV")


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
def test_a_long_file_is_read_as_pandas_reads_it(tmp_path, dialect):
    count = 40_000
    frame = pandas.DataFrame({"time": np.arange(count) / 1000, "a": np.resize(SIGNAL, count), "b": 1.5})
    frame["label"] = np.where(np.arange(count) // 9000 % 2, "fist, firm", "rest")
    frame.loc[[30_000, 39_000], "a"] = np.nan
    frame.to_csv(path := tmp_path / "long.csv", index=False, na_rep="NA", **dialect)
    recording = read_recording(path)
    np.testing.assert_array_equal(whole(recording), frame[["a", "b"]])
    assert [t.label for t in recording.trials] == ["rest", "fist, firm", "rest", "fist, firm", "rest"]
    assert "on line 30002, 39002" in recording.warnings[0]
