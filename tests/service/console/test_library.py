"""The library loses nothing, and says what became of each file and job."""

import re

import edfio
import pytest
from playwright.sync_api import expect

from nervelane.pipelines.recordings.options import ReadOptions
from tests.support.browser import PHONE, TABLET, Console, cut_off
from tests.support.models import emg, grip, save_npz, signal_of
from tests.support.networks import convolution, convolving, exported
from tests.support.outlet import holding


def names(service, kind):
    return {each["name"] for each in service.call("GET", f"/v1/{kind}")}


def jobs_on(service, recording):
    return [job for job in service.call("GET", "/v1/jobs") if job["request"].get("recordings") == [recording]]


@pytest.fixture
def recording(library, stream, tmp_path):
    """The name of a stored recording of the simulated arm, with two repetitions."""
    content = save_npz(tmp_path / "arm.npz", emg()).read_bytes()
    return library.call("PUT", f"/v1/recordings/{stream}.npz", content=content)["name"]


def test_uploads_keep_their_names_and_pairs_and_outlive_a_refusal(browser, library):
    stem = "sub-01_ses-preop_task-imaginedGraspAndRelease_acq-cap64_run-01"
    pair, long = {f"{stem}_eeg.edf": b"1", f"{stem}_events.tsv": b"2"}, "я" * 120
    before = names(library, "recordings")
    with Console(browser, library, "library") as console:
        panel = console.region("Recordings")
        console.button("Upload a recording").focus()
        refused = {"notes.pdf": b"3", "empty.csv": b""}
        console.upload("recording", {**refused, "Запись (1).EDF": b"4", f"{stem}_eeg.edf": b"0"})
        expect(panel.get_by_role("rowheader", name=f"{stem}_eeg.edf")).to_be_visible()
        for name in refused:
            expect(panel).to_contain_text(f'"{name}" is not stored.')
        console.upload("recording", {**pair, "a#b.csv": b"5", "a&b.csv": b"6", f"{long}.edf": b"7"})
        expect(panel).to_contain_text(f'is stored as "{"я" * 98}.edf"')
        assert console.keeps_focus()
    stored = {
        name: library.http.get(f"/v1/recordings/{name}/file").content
        for name in names(library, "recordings") - before
    }
    assert stored == {
        f"{stem}_eeg.edf": b"0",
        f"{stem}-2_eeg.edf": b"1",
        f"{stem}-2_events.tsv": b"2",
        "Запись (1).EDF": b"4",
        "a-b.csv": b"5",
        "a-b-2.csv": b"6",
        f"{'я' * 98}.edf": b"7",
    }


def test_a_network_is_imported_with_its_export(browser, library, stream, tmp_path):
    exported().save(tmp_path / "train.npz")
    (network := tmp_path / f"{stream}.onnx").write_bytes(convolution())
    with Console(browser, library, "library") as console:
        panel = console.region("Models")
        panel.get_by_text("Import a network or trees").click()
        panel.get_by_label("Network or trees").set_input_files(network)
        panel.get_by_label("Exported features").set_input_files(tmp_path / "train.npz")
        panel.get_by_label("Samples come before channels").check()
        console.button("Import").click()
        expect(panel).to_contain_text("Or leave out “Samples come before channels”")
        panel.get_by_label("Samples come before channels").uncheck()
        console.button("Import").click()
        expect(panel.get_by_role("rowheader", name=stream)).to_be_visible()
    assert library.call("GET", f"/v1/models/{stream}")["model_id"] == convolving().id


def test_a_model_is_backed_up_shared_and_deleted_only_on_purpose(browser, library, stream):
    library.upload("old", grip())
    library.upload("spare", grip())
    library.call("PUT", "/v1/pipelines/hand", json={"source": {"name": stream}, "model": "old"})
    library.call("PATCH", "/v1/pipelines/hand", json={"model": "grip2"})
    with Console(browser, library, "library/hand", **TABLET) as console:
        console.tap_twice(console.button("Delete spare"))
        console.button("Keep").click()
        expect(console.button("Delete spare")).to_be_focused()

        for action, route in (("Back up", "file"), ("Share", "shareable")):
            with console.page.expect_download() as download:
                console.button(f"{action} old").click()
            assert download.value.path().read_bytes() == library.http.get(f"/v1/models/old/{route}").content

        console.button("Delete old").click()
        expect(console.page.get_by_role("group", name="Are you sure?")).to_contain_text(
            re.compile("rollback")
        )
        assert cut_off(console.page) == []
        assert {"old", "spare"} <= names(library, "models")
        console.button("Delete for good").click()
        expect(console.page.get_by_role("rowheader", name="old", exact=True)).to_have_count(0)


def test_an_unfinished_job_holds_its_name_and_its_recording(browser, library, recording, stream):
    slow = {"window_ms": 200, "hop_ms": 1, "features": [{"stage": "hudgins"}]}
    slow["classifiers"] = [{"stage": "random_forest", "trees": 1000}]
    order = {"kind": "train", "recordings": [recording], "recipe": slow, "model": stream}
    with Console(browser, library, "library") as console:
        console.page.get_by_role("combobox", name="Recording").select_option(label=recording)
        expect(console.field("Model's name")).to_have_value(stream)
        job = library.call("POST", "/v1/jobs", json=order)
        # The answers of this moment stand, however soon the job is over.
        for path in ("jobs", "models", "recordings"):
            answer = library.call("GET", f"/v1/{path}")
            console.page.route(f"**/v1/{path}", lambda request, _, json=answer: request.fulfill(json=json))
        library.call("DELETE", f"/v1/jobs/{job['id']}")
        expect(console.field("Model's name")).to_have_value(f"{stream}-2")

        console.button(f"Delete {recording}").click()
        question = console.page.get_by_role("group", name="Are you sure?")
        expect(question).to_contain_text("job")
        expect(question.get_by_role("button")).to_have_text(["Keep"])

        console.button("Cancel").click()
        console.page.unroute_all()
        expect(console.job(f"Train {stream}")).to_contain_text("Cancelled")
        assert console.keeps_focus()


def test_a_job_gets_the_chosen_model_even_if_the_list_lacks_it(browser, library, recording, stream):
    earlier = library.call("GET", "/v1/models")
    assert earlier
    order = {"kind": "train", "recordings": [recording], "recipe": "emg-classic", "model": stream}
    with Console(browser, library, "library") as console:
        console.page.route("**/v1/models", lambda request: request.fulfill(json=earlier))
        library.call("POST", "/v1/jobs", json=order)
        console.job(f"Train {stream}").get_by_role("button", name="Evaluate").click()
        sent = console.hold("**/v1/jobs", "POST")
        console.button("Start the job").click()
        console.wait_for(lambda: sent)
        assert sent[0].request.post_data_json["model"] == stream
        chosen = console.page.get_by_role("combobox", name="Model", exact=True).locator("option:checked")
        expect(chosen).to_have_text(stream)

        library.call("DELETE", f"/v1/models/{stream}")
        sent[0].continue_()
        expect(console.page.get_by_role("alert")).to_contain_text(f'no model "{stream}"')
        assert [job["kind"] for job in jobs_on(library, recording)] == ["train"]


def test_from_a_recording_to_a_report_on_a_phone(browser, library, recording, stream):
    library.call("PUT", "/v1/pipelines/hand", json=holding(stream))
    with Console(browser, library, "library/hand", **PHONE) as console:
        page, trained = console.page, console.job(f"Train {stream}")
        page.get_by_role("combobox", name="Recording").select_option(label=recording)
        page.get_by_role("combobox", name="Recipe").select_option(label="emg-classic")
        page.get_by_text("Reading options").click()
        console.field("Repetitions").fill("0")
        console.tap_twice(console.button("Start the job"))
        expect(trained).to_contain_text(
            re.compile(r"Done.*Recipe: emg-classic · Repetitions: 0 · .*took \d+ s")
        )
        assert len(jobs_on(library, recording)) == 1
        expect(trained.get_by_role("button", name="Show the report")).to_be_visible()

        trained.get_by_role("button", name="Evaluate").click()
        console.button("Start the job").click()
        scored = console.job(f"Evaluate {stream}")
        expect(scored).to_contain_text("right")
        (note, *_) = jobs_on(library, recording)[-1]["result"]["notes"]
        expect(scored).to_contain_text(note)

        console.field("Theme").select_option(label="Dark")
        scored.get_by_role("button", name="Show the report").click()
        report = page.frame_locator("iframe").locator("body")
        expect(report).to_have_css("background-color", "rgb(20, 23, 27)")
        assert cut_off(page) == [] and cut_off(page.frames[1]) == []

        report.get_by_role("heading").first.click()
        assert library.status("hand")["armed"]
        page.keyboard.press("Escape")
        console.wait_for(lambda: not library.status("hand")["armed"])
        assert console.errors == []


def test_a_failure_names_its_field_and_the_readers_warning_is_shown(browser, library, stream):
    arm = emg()
    signals = [
        edfio.EdfSignal(column.astype(float), 1000, label=name, physical_dimension="uV")
        for name, column in zip(arm.channels, signal_of(arm).T, strict=True)
    ]
    events = [edfio.EdfAnnotation(trial.start / 1000, None, trial.label) for trial in arm.trials]
    content = edfio.Edf(signals, annotations=events).to_bytes()[:-100]
    library.call("PUT", f"/v1/recordings/{stream}.edf", content=content)
    with Console(browser, library, "library", **PHONE) as console:
        page, job = console.page, console.job(f"Train {stream}")
        page.get_by_role("combobox", name="Recording").select_option(label=f"{stream}.edf")
        page.get_by_role("combobox", name="Recipe").select_option(label="emg-classic")
        console.button("Start the job").click()
        expect(job).to_contain_text("“Event duration”")
        assert "--" not in job.inner_text() and str(library.data_dir) not in job.inner_text()
        assert cut_off(page) == []

        job.get_by_role("button", name="Change and try again").click()
        console.field("Event duration").fill("next")
        console.button("Start the job").click()
        expect(job).to_contain_text(re.compile("Done.*is cut off. Its first 31 s are read"))

        for field in console.region("Jobs").locator(".options input").all():
            field.fill("1")
        sent = console.hold("**/v1/jobs", "POST")
        console.button("Start the job").click()
        console.wait_for(lambda: sent)
        assert set(sent[0].request.post_data_json["read"]) == set(ReadOptions.model_fields)
        sent[0].abort()
