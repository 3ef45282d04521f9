"""One small labelled EMG table, saved in the ways that people save it."""

import csv
import io
import re
import unicodedata

import numpy as np
import pytest
from brainflow.board_shim import BoardIds, BoardShim

from nervelane.pipelines import RecordingError, evaluate, read_recording, train
from nervelane.pipelines.channels.devices import BRAINFLOW, DEVICES
from tests.pipelines.recordings.files import RATE_HZ, simulated_emg, spans, whole

SIGNAL, LABELS, REPETITIONS = simulated_emg()
HEADER = ["time", "Fléchisseur", "Extensor", "emg 3", "label", "rep"]
ROWS = [
    [f"{row / RATE_HZ:.3f}", *(f"{value:.2f}" for value in SIGNAL[row]), LABELS[row], str(REPETITIONS[row])]
    for row in range(len(SIGNAL))
]


def table(header=HEADER, rows=ROWS, cell=str, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerows([*([header] if header else []), *([cell(each) for each in row] for row in rows)])
    return text.getvalue()


def comma(cell):
    return cell.replace(".", ",")


def grouped(cell):
    return f"{float(cell):,.3f}" if "." in cell else cell


def with_cell(row, column, text):
    return [
        [text if (r, c) == (row, column) else cell for c, cell in enumerate(each)]
        for r, each in enumerate(ROWS)
    ]


CLEAN = table()
VARIANTS = {
    "semicolons": table(delimiter=";"),
    "semicolons and decimal commas": table(cell=comma, delimiter=";"),
    "quoted decimal commas": table(cell=comma),
    "tabs and decimal commas": table(cell=comma, delimiter="\t"),
    "bars": table(delimiter="|"),
    "spaces": table(delimiter=" "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces after some commas": CLEAN.replace(",", ", ")
    .replace(", rest, ", ",rest,")
    .replace(", écart, ", ",écart,"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "thousands": table(cell=grouped),
    "European thousands": table(cell=lambda c: grouped(c).translate({44: 46, 46: 44}), delimiter=";"),
    "exponents": table(cell=lambda cell: f"{float(cell):.6E}" if "." in cell else cell),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "Windows line ends": table(lineterminator="\r\n"),
    "doubled Windows line ends": table(lineterminator="\r\r\n"),
    "old Mac line ends": table(lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "title rows": 'Séance 3, "left" arm\nExported 2024-05-01\n\n' + CLEAN,
    "padded title rows": "EMG export,,,,,\nSubject,7,,,,\n,,,,,\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + table(delimiter=";"),
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("1\n", "1\n\n", 40) + "\n\n",
    "rows of delimiters": CLEAN.replace("0\n", "0\n,,,,,\n", 3) + ",,,,,\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1.5,2.5,3.5,,\n",
    "remarks": table([*HEADER, "Remarks"], [[*row, "checked"] for row in ROWS]),
    "footer": CLEAN + "End of export\n",
    "upper-case header": table([name.upper() for name in HEADER]),
    "spaces in the header": table([f" {name}  " for name in HEADER]),
    "words joined in the header": table([name.replace(" ", "_") for name in HEADER]),
    "one label decomposed": table(rows=with_cell(450, 4, "e\u0301cart")),
    "other words": table(["Time (s)", *HEADER[1:4], "Gesture", "Repetition"]),
    "milliseconds": table(["time_ms", *HEADER[1:]], [[str(5 * n), *row[1:]] for n, row in enumerate(ROWS)]),
    "dates": table(rows=[[f"2024-05-01T10:00:{float(row[0]):06.3f}Z", *row[1:]] for row in ROWS]),
    "a row of units": table(rows=[["s", "counts", "counts", "counts", "", ""], *ROWS]),
    "an index": table(["", *HEADER], [[str(number), *row] for number, row in enumerate(ROWS)]),
    "other order": table(HEADER[::-1], [row[::-1] for row in ROWS]),
    "rate in a column": table(["fs", *HEADER[1:]], [["200", *row[1:]] for row in ROWS]),
    "rate in a title": "Sampling rate: 200 Hz\n" + table(HEADER[1:], [row[1:] for row in ROWS]),
    "all at once": ("Messung 1\r\n\r\n" + table(cell=comma, delimiter=";", lineterminator="\r\n")).encode(
        "utf-16"
    ),
}
REFUSED = {
    "no rate": (table(HEADER[1:], [row[1:] for row in ROWS]), "sampling rate.*--rate"),
    "times without a unit": (
        table(rows=[[str(5 * n), *row[1:]] for n, row in enumerate(ROWS)]),
        '"time".*--rate',
    ),
    "a typo": (table(rows=with_cell(700, 2, "1O.5")), 'line 702: "1O.5" in column "Extensor"'),
    "a typo in the first row": (table(rows=with_cell(0, 2, "x")), 'line 2: "x" in column "Extensor"'),
    "a spreadsheet's error": (table(rows=with_cell(0, 0, "#DIV/0!")), 'line 2: "#DIV/0!"'),
    "the other decimal mark": (table(rows=with_cell(9, 1, "1,5")), 'line 11: "1,5"'),
    "a short row": (
        table(rows=[*ROWS[:9], ROWS[9][1:], *ROWS[10:]]),
        "line 11 has 5 cells, but the header has 6",
    ),
    "a short first row": (table(rows=[ROWS[0][:2], *ROWS[1:]]), "line 2 has 2 cells"),
    "a long row": (table(rows=[*ROWS, [*ROWS[0], "1"]]), "line 1202 has 7 cells"),
    "bare decimal commas": (CLEAN.replace(".", ","), "decimal commas need quotes"),
    "another header": (CLEAN + CLEAN.replace("Extensor", "Biceps"), "line 1202"),
    "no repetition": (table(rows=with_cell(5, 5, "")), "repetition.*sample 5"),
    "only a header": (table(rows=[]), "no rows of numbers"),
    "one column or two": ("emg\n1,5\n2,25\n", "one number or two.*--decimal"),
    "thousands or decimals": ("a;b\n987;5\n1.234;7\n", r'line 3: in "1.234".*--decimal'),
}


@pytest.fixture
def opened(tmp_path):
    def open_text(content, name="emg.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recording(tmp_path / name, **options)

    return open_text


@pytest.fixture(scope="module")
def model_and_score(tmp_path_factory):
    (path := tmp_path_factory.mktemp("clean") / "emg.csv").write_bytes(CLEAN.encode())
    model = train("emg-classic", [read_recording(path, reps="0")], backend="cpu")
    return model, evaluate(model, [read_recording(path)], backend="cpu")


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_evaluate_as_the_clean_file(opened, model_and_score, variant):
    model, score = model_and_score
    recording = opened(VARIANTS[variant])
    order = -1 if variant == "other order" else 1
    np.testing.assert_array_equal(whole(recording)[:, ::order], SIGNAL)
    assert recording.trials == tuple((n, n + 200, LABELS[n], REPETITIONS[n]) for n in range(0, 1200, 200))
    assert recording.rate_hz == RATE_HZ
    assert evaluate(model, [recording], backend="cpu") == score


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_unclear_is_refused_with_its_cause(opened, case):
    content, message = REFUSED[case]
    with pytest.raises(RecordingError, match=message):
        opened(content)


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_the_decimal_mark_can_be_given(opened, decimal, value):
    assert whole(opened("a;b\n987;5\n1.234;7\n", rate_hz=100, decimal=decimal))[1, 0] == value


def test_empty_cells_are_reported_and_stay_in_place(opened, caplog):
    expected = SIGNAL.copy()
    expected[3, 1] = np.nan
    np.testing.assert_array_equal(whole(opened(table(rows=with_cell(3, 2, "")))), expected)
    assert '1 empty cell in column "Extensor", on line 5' in caplog.text
    assert spans(opened(table(rows=with_cell(3, 4, ""))))[:2] == [(0, 3, "rest"), (4, 200, "rest")]
    assert '1 empty cell in column "label", on line 5' in caplog.text
    assert opened(table(rows=with_cell(3, 0, ""))).rate_hz == RATE_HZ
    assert '1 empty cell in column "time", on line 5' in caplog.text


def test_labels_that_are_nearly_the_same_are_reported(opened, caplog):
    content = table(rows=with_cell(3, 4, "Rest."))
    assert "Rest." in opened(content).classes
    assert "differ only in spelling: rest, Rest." in caplog.text
    assert opened(content, labels=["rest", "Rest.=rest"]).classes == ("rest",)


def test_a_last_row_that_is_cut_off_is_reported(opened, caplog):
    np.testing.assert_array_equal(whole(opened(CLEAN[:-16])), SIGNAL[:-1])
    assert "line 1201 is not a whole row" in caplog.text


def test_a_jump_in_time_starts_a_segment(opened):
    recording = opened(table(rows=ROWS[:300] + ROWS[310:] + ROWS))
    assert (recording.rate_hz, recording.breaks) == (RATE_HZ, (300, 1190))


def test_units_in_the_header_are_applied(opened):
    recording = opened(table(["t", "a (mV)", "b [µV]", "c_uV", "label", "rep"]))
    assert (recording.channels, recording.unit) == (("a", "b", "c"), "uV")
    np.testing.assert_allclose(whole(recording), SIGNAL * [1000, 1, 1])


def test_without_a_header_times_counters_and_labels_are_not_signal(opened, caplog):
    rows = [[row[0], str(n % 256), *row[1:4], str(n // 200 % 3)] for n, row in enumerate(ROWS)]
    recording = opened(table(None, rows))
    assert (recording.channels, recording.rate_hz, recording.trials) == (("ch1", "ch2", "ch3"), RATE_HZ, ())
    np.testing.assert_array_equal(whole(recording), SIGNAL)
    assert re.search("Column 5 looks like labels.*--label-column", caplog.text)
    assert opened(table(None, rows), label_column="5").describe()["labels"] == {"0": 2, "1": 2, "2": 2}


def test_a_header_of_numbers_is_not_a_sample(opened):
    recording = opened(table(["0", "1", "2"], [row[1:4] for row in ROWS]), rate_hz=RATE_HZ)
    np.testing.assert_array_equal(whole(recording), SIGNAL)


def test_one_column_with_decimal_commas(opened):
    recording = opened("emg\n" + "\n".join(comma(row[1]) for row in ROWS), rate_hz=RATE_HZ, decimal=",")
    np.testing.assert_array_equal(whole(recording), SIGNAL[:, :1])


@pytest.mark.parametrize("channels", [["0-2"], ["Extensor", "5"]])
def test_numbers_cannot_pick_a_time_or_a_repetition_for_signal(opened, channels):
    with pytest.raises(RecordingError, match=r"is a (time|repetition) column"):
        opened(CLEAN, channels=channels)


@pytest.mark.parametrize("cell", [str, comma])
@pytest.mark.parametrize(
    ("count", "declared", "ending"),
    [(8, False, []), (16, False, ["10:00:00.004"]), (4, True, ["10:00:00.004", "1557936053329"])],
)
def test_old_openbci_layouts(opened, count, declared, ending, cell):
    signal = np.tile(SIGNAL, 6)[:300, :count]
    lines = ["%OpenBCI Raw EEG Data", f"%Number of channels = {count}" if declared else "%"]
    lines += [
        "%Sample Rate = 250.0 Hz",
        "%First Column = SampleIndex",
        "%Other Columns = EEG data in microvolts",
    ]
    for number, row in enumerate(signal):
        values = [cell(f"{value:.2f}") for value in (*row, 0.1, 0.2, 0.9)]
        lines.append(", ".join([str(number % 256), *values, *ending]))
    recording = opened("\n".join(lines), "raw.txt")
    assert (recording.rate_hz, recording.unit) == (250, "uV")
    np.testing.assert_array_equal(whole(recording), signal)


def brainflow_rows(width, rate_hz):
    rows = np.random.default_rng(1).standard_normal((400, width)).round(6)
    rows[:, -2], rows[:, -1] = 1.7e9 + np.arange(400) // 10 * 10 / rate_hz, 0
    rows[70, -1] = 3
    return rows, table(None, rows, cell="{:.6f}".format, delimiter="\t")


@pytest.mark.parametrize(
    ("width", "rate_hz"), [(d.width, rate) for d in DEVICES if d.says == BRAINFLOW for rate in d.rates_hz]
)
def test_brainflow_boards_are_those_of_brainflow(opened, width, rate_hz):
    rows, text = brainflow_rows(width, rate_hz)
    recording = opened(text)
    assert (recording.rate_hz, spans(recording)) == (rate_hz, [(70, 70, "3")])
    boards = [BoardShim.get_board_descr(board) for board in BoardIds if board >= -1]
    alike = [b for b in boards if (b["num_rows"], b["sampling_rate"]) == (width, rate_hz)]
    assert alike
    for board in alike:
        np.testing.assert_array_equal(
            whole(recording), rows[:, board.get("eeg_channels") or board["emg_channels"]]
        )


def test_an_unknown_brainflow_board_needs_its_channels(opened):
    rows, text = brainflow_rows(12, 250)
    with pytest.raises(RecordingError, match=r"BrainFlow.*--channels"):
        opened(text)
    np.testing.assert_array_equal(whole(opened(text, channels=["1-4"], rate_hz=250)), rows[:, 1:5])
