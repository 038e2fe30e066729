import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture
def corpus():
    """The folder of public .pomdp files."""
    if not (folder := os.environ.get("JAXMDP_CORPUS")):
        pytest.skip("JAXMDP_CORPUS is not set")
    return Path(folder)


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Commands that the tests start keep their programs apart from the user's."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
