"""The files that a review writes."""

from pathlib import Path
from typing import NamedTuple

from nearwise.data.labelled import Given, Rows, write_results
from nearwise.review.trainer import ReviewFit
from nearwise.semi_supervised.new_rows import keep_reading
from nearwise.storage import receipts


class ReviewFiles(NamedTuple):
    out: Path  # every row's label and score
    given: Path  # only the labels that people gave, as --labels reads them
    answers: Path
    model: Path | None
    is_out_named: bool  # by the user, who thereby lets it be replaced

    @classmethod
    def beside(cls, out: Path, model: Path | None = None, is_named: bool = True) -> "ReviewFiles":
        given = out.with_suffix(".given.parquet" if out.suffix == ".parquet" else ".given.csv")
        return cls(out, given, out.with_suffix(".answers.jsonl"), model, is_named)

    def unnamed_tables(self) -> list[Path]:
        return [self.given] if self.is_out_named else [self.given, self.out]

    def require_own(self) -> None:
        """A review writes its answers, then the given labels and only then every row's."""
        is_ours = self.answers.exists() and self.given.exists()
        receipts.require_own(self.unnamed_tables(), vouched=is_ours)


def write_given(files: ReviewFiles, rows: Rows, given: Given) -> None:
    known = given.codes >= 0
    columns = {"label": given.classes[given.codes[known]]}
    if given.confidence is not None:
        columns["confidence"] = given.confidence[known]
    write_results(files.given, rows.id_name, rows.ids[known], columns)


def write_fit(files: ReviewFiles, rows: Rows, fit: ReviewFit) -> None:
    write_results(files.out, rows.id_name, rows.ids, fit.model.results())
    if files.model:
        keep_reading(fit.model, rows)
        fit.model.save(files.model)


def remove_results(files: ReviewFiles) -> None:
    """Those of an earlier export, which wrote them after the given labels. Others are not ours."""
    if files.given.exists():
        exported = files.given.stat().st_mtime_ns
        for path in filter(None, (files.out, files.model)):
            if path.exists() and path.stat().st_mtime_ns >= exported:
                path.unlink()
