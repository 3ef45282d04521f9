import re
from html.parser import HTMLParser

import matplotlib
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
    series = [Series(name, np.arange(len(values)), values, True)]
    return page.render(
        name,
        page.section(name, page.paragraph(name), page.note(name), page.warning(name)),
        page.folded(name, page.figures({name: name}), page.table([name], [[name]])),
        charts.lines(name, series, x_label=name, y_label=name),
        charts.bars(name, [name] * len(values), values, mark=(name, 0.5)),
        charts.heat_map(name, [name], [name] * len(values), values, row_label=name, column_label=name),
        charts.timeline(name, [name], [track, Track(name, [])], stop=len(values)),
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [MARKUP, r"_$\bad{$ 握拳 😀 #0072b2"])
def test_any_name_stays_text(name):
    plain, marked = (Parsed(everything(each, [1.0, 2.0])) for each in ("Q" * len(name), name))
    assert [(tag, set(keys)) for tag, keys in marked.tags] == [(tag, set(keys)) for tag, keys in plain.tags]
    assert marked.texts == [text.replace("Q" * len(name), name) for text in plain.texts]
    assert not any("src" in keys or tag == "script" for tag, keys in plain.tags)
    assert all(keys["href"].startswith("#") for _, keys in plain.tags if "href" in keys)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[], [3.0, 3.0], [np.nan, np.inf], [-1e30, 1e-30, np.nan, 0.0]])
def test_any_values_give_finite_coordinates(values):
    for _, attributes in Parsed(everything("a\udcff\0", values)).tags:
        assert not re.search("nan|inf", " ".join(attributes.values()))


def test_a_page_is_the_same_whatever_matplotlibs_settings_and_takes_its_colours_from_the_theme():
    content = everything("a", [1.0, -2.0])
    with matplotlib.rc_context({"lines.linewidth": 9, "text.usetex": True}):
        assert everything("a", [1.0, -2.0]) == content
        assert matplotlib.rcParams["lines.linewidth"] == 9
    looks = " ".join(keys.get("style", "") for _, keys in Parsed(content).tags)
    assert "var(--s0)" in looks and "#" not in looks


def test_each_cell_has_its_own_shade_and_tells_its_value_and_whole_name():
    long = "a name that is too long to show whole"
    drawing = charts.heat_map("", [long, "b"], ["x", "y"], [[1, 0.5], [-1, np.nan]])
    looks = {path.findtext("title"): path.get("style") for path in drawing.iter("path")}
    assert "fill: var(--s0); fill-opacity: 0.6;" in looks[f"{long}, x: 1"]
    assert "fill: var(--s0); fill-opacity: 0.3" in looks[f"{long}, y: 0.5"]
    assert "fill: var(--s1); fill-opacity: 0.6;" in looks["b, x: -1"]
    assert "fill-opacity: 0.03;" in looks["b, y: -"]
    assert (f"{long[:27]}…", long) in [(text.text, text.findtext("title")) for text in drawing.iter("text")]


def test_a_long_line_is_thinned_and_keeps_its_peak():
    y = np.random.default_rng(0).uniform(0, 0.1, 500_000)
    y[123_457] = 1
    drawing = charts.lines("", [Series("", np.arange(len(y)), y)])
    (path,) = [path.get("d") for path in drawing.iter("path") if "--s0" in path.get("style")]
    heights = np.array(re.findall(r"[ML] ?\S+ ([\d.]+)", path), float)
    assert len(heights) < 20_000
    assert np.count_nonzero(heights < heights.max() - 100) == 1


def test_a_report_that_cannot_be_written_is_a_clear_error(tmp_path):
    with pytest.raises(NervelaneError, match=r"write .*absent"):
        save(b"", tmp_path / "absent/report.html")
