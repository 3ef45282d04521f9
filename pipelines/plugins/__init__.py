"""The bases for a stage of your own. The names in `__all__` are public, and docs/stages.md describes them."""

from nervelane.pipelines.plugins.base import (
    ClassifierPlugin,
    FeaturePlugin,
    SignalPlugin,
    TrainingRows,
    TrainingWindows,
)

__all__ = ["ClassifierPlugin", "FeaturePlugin", "SignalPlugin", "TrainingRows", "TrainingWindows"]
