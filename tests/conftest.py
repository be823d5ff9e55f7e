import os
from contextlib import closing

import pytest
from hypothesis import settings

from edged.core.locations import bundled
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.store import ModelStore
from tests.support import DATA, REAL_MODEL_NAME, missing
from tools.rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def store(tmp_path_factory):
    """Shared by the session, and never the user's own. No test installs a name in it."""
    home = tmp_path_factory.mktemp("home")
    os.environ.update(EDGED_MODELS=str(home / "models"), XDG_STATE_HOME=str(home))
    return ModelStore(home / "models")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        missing("the real weights and signal in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def real_model(data):
    return data / "models" / REAL_MODEL_NAME


@pytest.fixture(scope="session")
def demo_folder():
    return bundled("models") / DEMO_MODEL


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path, DEMO_MODEL)) as rig:
        yield rig
    assert not rig.log.exists() or "Traceback" not in rig.log.read_text(errors="replace")
