import re
from html.parser import HTMLParser

import numpy as np
import pytest

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.common.atomic import save
from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.reports.charts import Series, Track

MARKUP = "</title></svg><i a='\">&amp;"


class Parsed(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def everything(name, values):
    track = Track(name, [(0, 1, name)], "alarm")
    series = [Series(name, np.arange(len(values)), values, True, (values, values))]
    return page.render(
        name,
        page.section(name, page.paragraph(name), page.note(name), page.warning(name)),
        page.folded(name, page.figures({name: name}), page.table([name], [[name]])),
        charts.lines(name, series, x_label=name, y_label=name, shaded=track),
        charts.bars(name, [name] * len(values), values, mark=(name, 0.5)),
        charts.heat_map(name, [name], [name] * len(values), values, row_label=name, column_label=name),
        charts.timeline(name, [name], [track, Track(name, [])], stop=len(values)),
    )


def test_markup_in_any_name_stays_text():
    plain, marked = (Parsed(everything(name, [1.0, 2.0])) for name in ("Q" * len(MARKUP), MARKUP))
    assert [(tag, set(keys)) for tag, keys in marked.tags] == [(tag, set(keys)) for tag, keys in plain.tags]
    assert marked.texts == [text.replace("Q" * len(MARKUP), MARKUP) for text in plain.texts]
    assert not any({"src", "href"} & set(keys) or tag == "script" for tag, keys in plain.tags)


@pytest.mark.parametrize("values", [[], [0.0], [3.0, 3.0], [np.nan, np.inf], [-1e30, 1e-30, np.nan, 2.0]])
def test_any_values_give_finite_coordinates(values):
    for _, attributes in Parsed(everything("a\udcff", values)).tags:
        assert not re.search("nan|inf", " ".join(attributes.values()))


def test_a_long_line_is_thinned_and_keeps_its_peak():
    y = np.zeros(500_000)
    y[123_457] = 1
    content = page.render("", charts.lines("", [Series("", np.arange(len(y)), y)], y_range=(0, 1)))
    (path,) = [keys["d"] for _, keys in Parsed(content).tags if keys.get("class") == "line s0"]
    heights = re.findall(r" ([\d.]+)", path)
    assert len(heights) < 2000
    assert sorted(map(heights.count, set(heights))) == [1, len(heights) - 1]


def test_a_report_that_cannot_be_written_is_a_clear_error(tmp_path):
    with pytest.raises(NervelaneError, match=r"write .*absent"):
        save(b"", tmp_path / "absent/report.html")
