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
from nervelane.pipelines.estimators.networks import (
    SVC,
    ELMClassifier,
    ELMRegressor,
    MLPClassifier,
    MLPRegressor,
)

__all__ = [
    "SMOTE",
    "SVC",
    "AdaBoostClassifier",
    "CascadeClassifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ELMClassifier",
    "ELMRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "FastICA",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "KNeighborsClassifier",
    "MLPClassifier",
    "MLPRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
