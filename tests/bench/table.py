"""The rows of the Markdown table, and their targets."""

from dataclasses import dataclass

from .traffic import Traffic

HEADINGS = [
    "work",
    "admission_ready",
    "kubectl",
    "ratio",
    "requests",
    "received",
    "target: at most",
    "",
]
OF_KUBECTL = "of kubectl"


@dataclass(frozen=True)
class Row:
    """`figure` is what the target `at_most` is about."""

    work: str
    module: str
    kubectl: str
    figure: float
    unit: str
    at_most: float | None
    traffic: Traffic | None

    @property
    def missed(self) -> bool:
        """Whether there is a target, and the figure is beyond it."""
        return self.at_most is not None and self.figure > self.at_most

    def cells(self) -> list[str]:
        """One for each of the headings."""
        share = f"{self.figure:.3f}" if self.unit == OF_KUBECTL else ""
        traffic, target = ["", ""], ["", ""]
        if self.traffic:
            traffic = [f"{self.traffic.requests:,}", f"{self.traffic.received_bytes / 1e3:,.1f} kB"]
        if self.at_most is not None:
            target = [_amount(self.at_most, self.unit), "MISSED" if self.missed else "met"]
        return [self.work, self.module, self.kubectl, share, *traffic, *target]


def ratio(
    work: str,
    ours: float,
    theirs: float,
    unit: str,
    at_most: float,
    traffic: Traffic | None = None,
) -> Row:
    """A row whose target is a share of kubectl's figure."""
    amounts = _amount(ours, unit), _amount(theirs, unit)
    return Row(work, *amounts, ours / theirs, OF_KUBECTL, at_most, traffic)


def absolute(
    work: str,
    ours: float,
    unit: str,
    at_most: float | None,
    traffic: Traffic | None = None,
    theirs: float | None = None,
) -> Row:
    """A row whose target, if any, is in the figure's own unit."""
    peer = "" if theirs is None else _amount(theirs, unit)
    return Row(work, _amount(ours, unit), peer, ours, unit, at_most, traffic)


def _amount(figure: float, unit: str) -> str:
    # Rounded apart from the format, which would write 1,230 as 1.23e+03.
    return f"{float(f'{figure:.3g}'):,g} {unit}".rstrip()
