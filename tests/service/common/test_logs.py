import json
import logging

import pytest

from nervelane.service.common import logs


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


def test_a_name_can_neither_forge_a_line_nor_steer_the_terminal(capsys):
    name = "amp\n2030-01-01 info Armed\x1b[2J\x9b\u2028"
    with logs.configured("text", "info"):
        logging.getLogger("nervelane.test").warning('Stream "%s" is silent', name)
        logging.getLogger("nervelane.test").error("Failed", exc_info=ValueError(name))
    first, second, *traceback = capsys.readouterr().err.splitlines()
    assert first.endswith(r'Stream "amp\n2030-01-01 info Armed\x1b[2J\x9b\u2028" is silent')
    assert second.endswith("Failed") and traceback
    assert all(line.startswith("    ") and line.isprintable() for line in traceback)
