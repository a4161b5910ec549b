"""What `adapt` says of the model that it wrote."""

from dataclasses import dataclass

from dinwatch.core.markdown import Table, markdown


@dataclass
class Report:
    model: str
    architecture: str
    ratings: str
    sources: int
    folds: int
    tested_clips: int
    comparison: Table
    by_interval: Table
    chosen: str
    helps: bool
    verdict: str
    level_range_db: tuple[float, float]
    quantising_change: dict[str, float]
    learning_curves: str | None  # the name of a picture beside the report

    def text(self) -> str:
        tables = {
            f"{self.tested_clips} clips, in {self.folds} folds by source": self.comparison,
            "mean absolute error by rating": self.by_interval,
            "the file against the network": [
                {"output": name, "mean_change_percent": 100 * change}
                for name, change in self.quantising_change.items()
            ],
        }
        curves = (
            f"\n![Learning curves of the first fold](<{self.learning_curves}>)\n"
            if self.learning_curves
            else ""
        )
        return (
            f"# Model {self.model}\n\nThe architecture {self.architecture}, fitted on {self.ratings}, "
            f"from {self.sources} sources, by {self.chosen}.\n\n{self.verdict}\n\n"
            f"Readings outside {self.level_range_db[0]:.0f} to {self.level_range_db[1]:.0f} dB(A) will be "
            f"flagged out_of_range.\n\n{markdown(tables)}\n{curves}"
        )
