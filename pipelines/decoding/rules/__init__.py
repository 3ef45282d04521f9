"""When a model's answer becomes a command. A new rule is a file here, and a place in the list."""

from nervelane.pipelines.decoding.rules.armed import Armed
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.decoding.rules.brief import Found, Once
from nervelane.pipelines.decoding.rules.confident import Confident
from nervelane.pipelines.decoding.rules.cued import Cued
from nervelane.pipelines.decoding.rules.dwell import Dwell
from nervelane.pipelines.decoding.rules.evidence import Evidence
from nervelane.pipelines.decoding.rules.fitting import Fitting, Paced
from nervelane.pipelines.decoding.rules.known import Known
from nervelane.pipelines.decoding.rules.measured import Measured
from nervelane.pipelines.decoding.rules.rested import Rested
from nervelane.pipelines.decoding.rules.selected import Selected, Spelled
from nervelane.pipelines.decoding.rules.shaping import Estimates, Speed
from nervelane.pipelines.decoding.rules.sound import Sound
from nervelane.pipelines.decoding.rules.still import Still
from nervelane.pipelines.decoding.rules.switch import InMode, Switched
from nervelane.pipelines.decoding.rules.timely import Timely
from nervelane.pipelines.decoding.rules.vote import Vote
from nervelane.pipelines.decoding.rules.warm import Warm

RULES: tuple[type[Rule], ...] = (
    *(Armed, Timely, Sound, Paced, Warm, Fitting, Cued, Spelled),
    *(Confident, Found, Evidence, Vote, Dwell, Known, Once, Selected, Still),
    *(Switched, Rested, Speed, Estimates, Measured, InMode),
)
"""In order of precedence: the first that objects to a window gives its reason.

They ask whether the signal can be trusted, whether a gesture was made, and what it commands.
"""
