"""A model's part of the delay budget."""

from typing import TYPE_CHECKING

from nervelane.pipelines.recipes import recipe as recipes

if TYPE_CHECKING:
    from nervelane.pipelines.models.model import Model


def delay_budget_ms(model: "Model") -> dict[str, float]:
    """Of the slowest branch: half its window, or all of an epoch; half a hop; and its filters' delay."""
    layout, learned, paths = model.layout, model.learned, []
    shared = sum(stage.lag_samples(learned[key], layout) for key, stage in recipes.trunk(model.recipe))
    for path in recipes.paths(model.recipe):
        tap = path.tap(layout)
        own = sum(stage.lag_samples(learned[key], tap.layout) for key, stage in path.signal)
        window = layout.window if layout.is_locked else tap.layout.window * tap.stretch / 2
        filters = shared + tap.delay + own * tap.stretch
        paths.append((window, 0 if layout.is_locked else layout.hop / 2, filters))
    parts = [round(1000 * samples / layout.rate_hz, 1) for samples in max(paths, key=sum)]
    return dict(zip(("window", "hop", "filters", "total"), (*parts, round(sum(parts), 1)), strict=True))
