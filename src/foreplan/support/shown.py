"""How every result hands over to the pictures, which live in a higher room."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Shown:
    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> "Figure":
        """A matplotlib figure of this; see `foreplan.plot`."""
        from foreplan.reports.pictures import plot

        return plot(self, kind, ax=ax, **options)

    def _repr_html_(self) -> str:
        from foreplan.reports.notebook import as_html

        return as_html(self)
