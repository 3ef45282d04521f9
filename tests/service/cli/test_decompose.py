import json

import numpy as np
from typer.testing import CliRunner

from nervelane.pipelines import load_model
from nervelane.service.cli.app import app
from tests.support.grids import decomposed, small_recipe


def test_the_command_writes_the_librarys_model_and_firings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = decomposed()[0]
    np.savez("grid.npz", x=found.recording.read(0, found.recording.samples), fs=2048, unit="uV")
    (tmp_path / "small.json").write_text(small_recipe().model_dump_json(exclude_unset=True))
    flags = ["--recipe", "small.json", "--firings", "firings.csv", "--backend", "cpu", "--json"]
    done = CliRunner().invoke(app, ["decompose", "grid.npz", "-o", "units.safetensors", *flags])
    assert [unit["name"] for unit in json.loads(done.stdout)["units"]] == list(found.firings)
    assert load_model("units.safetensors").id == found.model.id
    rows = (tmp_path / "firings.csv").read_text().splitlines()
    assert len(rows) == 1 + sum(map(len, found.firings.values()))
