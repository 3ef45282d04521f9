"""A study as one HTML page."""

from typing import TYPE_CHECKING

from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.studies.tasks import COMMANDS

if TYPE_CHECKING:
    from nervelane.pipelines.studies.results import Study

_MOST_DRAWN = 40


def ranking(study: "Study") -> tuple[list[str], list[list[object]]]:
    """The table for people: its headings, and its rows."""
    measure, rows = study.measure, []
    for rank, row in enumerate(study.table(), 1):
        value, low, high = (format(row[name], measure.form) for name in (measure.key, "low", "high"))
        behind = (format(row[f"behind_{n}"], measure.form).rstrip("%") for n in ("best", "low", "high"))
        cells = {
            "": rank,
            "Recipe": row["recipe"],
            "Settings": row["settings"],
            measure.title: value,
            "95 % interval": f"{low} to {high}",
            **({"Trials right": f"{row['trial_accuracy']:.1%}"} if "trial_accuracy" in row else {}),
            "Behind the best": "{} ({} to {})".format(*behind) if rank > 1 else "",
        }
        rows.append(cells)
    return list(rows[0]), [list(cells.values()) for cells in rows]


def commands(study: "Study") -> tuple[list[str], list[list[object]]]:
    """The same for the figures about commands. It has no rows if there are none."""
    table = study.table()
    shown = {name: own for name, own in COMMANDS.items() if any(row.get(name) is not None for row in table)}
    rows: list[list[object]] = [
        [rank, *("" if row[name] is None else format(row[name], form) for name, (_, form) in shown.items())]
        for rank, row in enumerate(table if shown else (), 1)
    ]
    return ["", *(heading for heading, _ in shown.values())], rows


def _how(study: "Study") -> str:
    by, adapt = study.plan.study.by, study.plan.study.adapt
    words = f"Each {by} is scored by a model of the others"
    if adapt is None:
        return f"{words}."
    labels = "with" if adapt.labels else "without"
    return (
        f"{words}, adapted {labels} labels to its first {adapt.repetitions} repetitions, which aren't scored."
    )


def render(study: "Study") -> bytes:
    """The ranking, and how each person fared."""
    description, people, (key, name, form, _) = study.describe(), list(study.plan.people), study.measure
    table = description["table"]
    drawn = table[:_MOST_DRAWN]
    titles = [f"{rank}. {row['recipe']} {row['settings']}".strip() for rank, row in enumerate(drawn, 1)]
    own = {(row["recipe"], row["settings"], row["person"]): row[key] for row in description["people"]}
    by_person = [[own[row["recipe"], row["settings"], person] for person in people] for row in drawn]
    values = [row[key] for row in drawn]
    intervals = [(row["low"], row["high"]) for row in drawn]
    rivals = sum(row["behind_low"] <= 0 for row in table[1:])
    figures = {"Best": format(values[0], form), "Candidates": str(len(table)), "People": str(len(people))}
    return page.render(
        f"Study {study.plan.name}",
        *map(page.warning, (*study.read_warnings, *description["warnings"])),
        page.figures(figures),
        page.note(_how(study)) if study.plan.study.is_across else None,
        page.paragraph(
            f"The best is {titles[0].removeprefix('1. ')}."
            + (f" It isn't clearly better than {rivals} of the others." if rivals else "")
        ),
        charts.bars(f"{name}, with 95 % intervals", titles, values, form=form, most=1, intervals=intervals),
        page.table(*ranking(study)),
        page.note(
            "The last column has the interval of the paired differences. "
            "Where that includes 0, the two can't be told apart. "
            "The best of many candidates scores a little higher than it will again."
        ),
        page.section("Commands", page.table(*felt)) if (felt := commands(study))[1] else None,
        charts.heat_map(f"{name} of each person", titles, people, by_person, form=form, most=1),
    )
