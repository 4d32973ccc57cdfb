import shutil

import numpy as np
import pytest

from llmconf import Store
from tests.synthetic.samples import label


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def fitted_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "llmconf.db"
    with Store(path) as store:
        label(store, np.random.default_rng(0), 150)
        store.fit()
    return path


@pytest.fixture
def store(fitted_file, tmp_path):
    """The class Form, fitted on 150 documents, where the `cli` fixture finds it."""
    with Store(shutil.copy(fitted_file, tmp_path)) as opened:
        yield opened
