"""What to say when an optional dependency is not installed."""

from foreplan.support.errors import InputError

# As in pyproject.toml. foreplan is not on PyPI, so a hint must name these, and never foreplan itself.
PACKAGES = {
    "dask": ["dask[distributed]>=2026.1"],
    "frames": ["pandas>=2.2", "pyarrow>=17"],
    "minari": ["minari[arrow,hdf5]>=0.6", "pillow>=11"],
    "openspiel": ["open_spiel>=2.0"],
    "plot": ["matplotlib>=3.10"],
}


class MissingExtraError(InputError, ImportError):
    """An optional package is not installed. The message gives the command that installs it."""


def install_command(extra: str) -> str:
    """It works from any folder, and its quotes suit both Unix and Windows shells."""
    return "pip install " + " ".join(f'"{package}"' for package in PACKAGES[extra])


def missing_extra(extra: str, job: str) -> MissingExtraError:
    return MissingExtraError(f"{job} needs the {extra} extra: {install_command(extra)}")
