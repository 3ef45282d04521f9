"""The learners as scikit-learn estimators, for NumPy or CuPy arrays. The names in `__all__` are public."""

from nervelane.pipelines.estimators.boosting import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from nervelane.pipelines.estimators.cascade import CascadeClassifier
from nervelane.pipelines.estimators.fastica import FastICA
from nervelane.pipelines.estimators.forest import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from nervelane.pipelines.estimators.neighbors import SMOTE, KNeighborsClassifier

__all__ = [
    "SMOTE",
    "AdaBoostClassifier",
    "CascadeClassifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "FastICA",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "KNeighborsClassifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
