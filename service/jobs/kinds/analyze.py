"""The jobs `analyze_channels`, `analyze_states`, `analyze_synergies` and `analyze_rules`."""

from typing import Any, Literal

from pydantic import Field

from nervelane.pipelines.analysis import settings
from nervelane.pipelines.analysis.channels import analyze_channels
from nervelane.pipelines.analysis.findings import Findings
from nervelane.pipelines.analysis.rules import analyze_rules
from nervelane.pipelines.analysis.states import analyze_states
from nervelane.pipelines.analysis.synergies import analyze_synergies
from nervelane.service.jobs.kinds.base import OnRecordings, Outcome, PresetOrRecipe, Work
from nervelane.service.store.folder import FileName


class _Analysis(OnRecordings):
    recipe: PresetOrRecipe | None = None
    """For its windows and filters. By default emg-classic, or motor-imagery for EEG."""

    def _arguments(self, work: Work) -> dict[str, Any]:
        own = {name: value for name, value in self if name not in OnRecordings.model_fields}
        return own | {"backend": work.backend, "progress": work.progress}

    def _outcome(self, findings: Findings, work: Work) -> Outcome:
        findings.save_report(work.file("report.html"))
        findings.save_table(work.file("table.csv"))
        return Outcome(findings.describe())


class ChannelsJob(_Analysis, settings.ChannelSettings):
    """Chooses channels or features. The result's `recipe` can be given to the job `train`."""

    kind: Literal["analyze_channels"]

    def run(self, work: Work) -> Outcome:
        choice = analyze_channels(self.open(work), **self._arguments(work))
        choice.save_recipe(work.file("recipe.yaml"))
        return self._outcome(choice, work)


class StatesJob(_Analysis, settings.StateSettings):
    """Finds states of activity in one recording."""

    kind: Literal["analyze_states"]
    recordings: tuple[FileName, ...] = Field(min_length=1, max_length=1)

    def run(self, work: Work) -> Outcome:
        found = analyze_states(*self.open(work), **self._arguments(work))
        found.save_events(work.file("events.tsv"))
        return self._outcome(found, work)


class SynergiesJob(_Analysis, settings.SynergySettings):
    """Finds groups of channels that are active together in one recording."""

    kind: Literal["analyze_synergies"]
    recordings: tuple[FileName, ...] = Field(min_length=1, max_length=1)

    def run(self, work: Work) -> Outcome:
        return self._outcome(analyze_synergies(*self.open(work), **self._arguments(work)), work)


class RulesJob(_Analysis, settings.RuleSettings):
    """Finds rules from active channels to classes."""

    kind: Literal["analyze_rules"]

    def run(self, work: Work) -> Outcome:
        return self._outcome(analyze_rules(self.open(work), **self._arguments(work)), work)
