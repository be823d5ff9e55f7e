from contextlib import closing

import pytest

from tests.adaptive.sequencer import Sequencer


@pytest.fixture
def sequencer(tmp_path):
    with closing(Sequencer(tmp_path)) as sequencer:
        yield sequencer
