from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets that may lie beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public data sets in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def icu_sepsis():
    """The arrays of the ICU-Sepsis model, where its package is installed."""
    from importlib import metadata

    import numpy as np

    try:
        package = metadata.distribution("icu-sepsis")
    except metadata.PackageNotFoundError:
        pytest.skip("needs `pip install --no-deps icu-sepsis`")
    return np.load(package.locate_file("icu_sepsis/envs/assets/dynamics.npz"))
