"""A study as one HTML page."""

from typing import TYPE_CHECKING, Any

from nervelane.pipelines.reports import charts, page

if TYPE_CHECKING:
    from nervelane.pipelines.studies.results import Study

_MOST_DRAWN = 40

HEADINGS = ("", "Recipe", "Settings", "Balanced accuracy", "95 % interval", "Trials right", "Behind the best")


def lines(table: list[dict[str, Any]]) -> list[tuple[object, ...]]:
    """The table for people, under `HEADINGS`."""
    return [
        (
            rank,
            row["recipe"],
            row["settings"],
            f"{row['balanced_accuracy']:.1%}",
            f"{row['low']:.1%} to {row['high']:.1%}",
            f"{row['trial_accuracy']:.1%}",
            "{:.1f} ({:.1f} to {:.1f})".format(*(100 * row[f"behind_{n}"] for n in ("best", "low", "high")))
            if rank > 1
            else "",
        )
        for rank, row in enumerate(table, 1)
    ]


def render(study: "Study") -> bytes:
    """The ranking, and how each person fared."""
    description, people = study.describe(), list(study.plan.people)
    table = description["table"]
    drawn = table[:_MOST_DRAWN]
    titles = [f"{rank}. {row['recipe']} {row['settings']}".strip() for rank, row in enumerate(drawn, 1)]
    own = {
        (row["recipe"], row["settings"], row["person"]): row["balanced_accuracy"]
        for row in description["people"]
    }
    by_person = [[own[row["recipe"], row["settings"], person] for person in people] for row in drawn]
    accuracy, intervals = (
        [row["balanced_accuracy"] for row in drawn],
        [(row["low"], row["high"]) for row in drawn],
    )
    rivals = sum(row["behind_low"] <= 0 for row in table[1:])
    return page.render(
        f"Study {study.plan.name}",
        *map(page.warning, description["warnings"]),
        page.figures(
            {"Best": f"{accuracy[0]:.1%}", "Candidates": str(len(table)), "People": str(len(people))}
        ),
        page.paragraph(
            f"The most accurate is {titles[0].removeprefix('1. ')}."
            + (f" It isn't clearly better than {rivals} of the others." if rivals else "")
        ),
        charts.bars(
            "Balanced accuracy, with 95 % intervals",
            titles,
            accuracy,
            form=".1%",
            most=1,
            intervals=intervals,
        ),
        page.table(HEADINGS, lines(table)),
        page.note(
            "The last column is in points, with the interval of the paired differences. "
            "Where that includes 0, the two can't be told apart. "
            "The best of many candidates scores a little higher than it will again."
        ),
        charts.heat_map("Balanced accuracy of each person", titles, people, by_person, form=".0%", most=1),
    )
