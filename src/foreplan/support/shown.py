"""How every result hands over to the pictures, which live in a higher room."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from foreplan.reports.backups import Backup


class Shown:
    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> "Figure":
        """A matplotlib figure of this; see `foreplan.plot`."""
        from foreplan.reports.pictures import plot

        return plot(self, kind, ax=ax, **options)

    def _repr_html_(self) -> str:
        from foreplan.reports.notebook import as_html

        return as_html(self)


class Explained(Shown):
    def why(self, state: Any, step: int = 0) -> "Backup":
        """Why this action here: the state's actions, outcomes and numbers. `step` is for a horizon."""
        from foreplan.reports.why import why

        return why(self, state, step)
