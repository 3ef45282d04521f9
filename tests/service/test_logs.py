import json
import logging

import pytest

from nervelane.service import logs


@pytest.fixture(autouse=True)
def _keep_logging_as_it_was(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.getLogger("nervelane").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_the_level_filters_and_json_has_the_fields(capsys):
    with logs.configured("json", "warning"):
        logging.getLogger("nervelane.test").info("unheard")
        logging.getLogger("nervelane.test").warning("two\nlines", extra={"pipeline": "hand"})
    (entry,) = map(json.loads, capsys.readouterr().err.splitlines())
    assert (entry["level"], entry["message"], entry["pipeline"]) == ("warning", "two\nlines", "hand")
