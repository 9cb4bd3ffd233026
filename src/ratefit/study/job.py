"""What the four kinds of study share while they run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ratefit.data.partitioned import outline
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import listed, warn
from ratefit.formula.columns import column, named_node
from ratefit.formula.scope import Scope
from ratefit.model.model import Model
from ratefit.reporting import Provenance, report
from ratefit.reporting.subjects import Subject
from ratefit.study.file import StudyFile
from ratefit.study.models import Draft, fitted
from ratefit.study.rows import Ledger
from ratefit.study.wording import in_toml, recorded, within

REPORT = "report.html"


@dataclass
class Job:
    """Files go in `drafts`. `cautions` are all that arose, and `for_report` those that it cannot find itself."""

    source: StudyFile
    drafts: Path
    tell: Callable[[str], None]
    client: Any = None  # of a Dask cluster
    cautions: list[str] = field(default_factory=list)
    for_report: list[str] = field(default_factory=list)
    models: dict[str, Model] = field(default_factory=dict)

    @contextmanager
    def stage(self, doing: str, *, reported: bool = False) -> Iterator[None]:
        self.tell(doing)
        found: list[str] = []
        try:
            with recorded() as found:
                yield
        finally:
            new = [text for text in (in_toml(text, "data") for text in found) if text not in self.cautions]
            self.cautions += new
            self.for_report += new if reported else []

    def fit(self, drafts: Iterable[Draft]) -> None:
        for each in drafts:
            with self.stage(f"{'Selecting terms for' if each.spec.candidates else 'Fitting'} {each.name}"):
                self.models[each.name] = fitted(each)
                self.models[each.name].save(self.drafts / f"{each.name}.json")
        with self.stage("", reported=True):
            _name_derived(self.source.study.data.derive, self.models.values())

    def report(self, subject: Subject, ledger: Ledger, test: Source | None = None, periods: str | None = None) -> None:
        study = self.source.study
        with self.stage("Checking the results and writing the report"):
            report(
                subject,
                self.drafts / REPORT,
                test=test,
                title=study.title or None,
                purpose=study.purpose,
                limitations=study.limitations,
                consistency=periods,
                seed=study.seed,
                show_rows=study.show_rows,
                provenance=Provenance(ledger.files, ledger.steps, self.source.text, self.for_report),
            )


def _name_derived(derive: dict[str, str], models: Iterable[Model]) -> None:
    used: set[str] = set()
    for model in models:
        terms, table = model.predictor.coding.terms, outline(model.require_fit("A study").sample.source)
        exposure = [named_node(table, model.options.exposure)] if model.options.exposure else []
        used.update(name for node in (*terms.variables, *terms.offsets, *exposure) for name in node.columns)
        for name in reversed(derive):  # one may be worked out from an earlier one
            used.update(named_node(table, derive[name]).columns if name in used else [])
    if derived := [name for name in derive if name in used]:
        definitions = "; ".join(f"{name} = {derive[name]}" for name in derived)
        warn(
            f"The models use {listed(derived)} from [data.derive], which is not saved with them. Before scoring new "
            f"data, add to it: {definitions}. An expression written in the model itself is saved."
        )


def check_columns(table: Source, section: str, keys: dict[str, str | list[str] | None]) -> None:
    """Columns and expressions that only the last stages use."""
    for key, texts in keys.items():
        with within(section, key):
            for text in [texts] if isinstance(texts, str) else texts or []:
                if isinstance(table, Table):
                    column(table, text)
                else:
                    Scope(table.empty).names([named_node(table.empty, text)])
