"""Noise in the last bit of a feature must not move a confidence."""

import numpy as np
import pytest

from llmconf.calibration._model import regression
from llmconf.calibration._model.calibrator import prior
from llmconf.calibration._model.fitting import fit_document
from llmconf.calibration._model.forest import LEAF, Forest


def test_a_feature_that_equals_a_threshold_takes_one_branch_however_it_was_rounded():
    forest = Forest(["share"], [], roots=[0], feature=[0, LEAF, LEAF], value=[0.3, 0.1, 0.9], right=[2, 0, 0])
    shares = np.array([[0.3], [0.1 + 0.2], [1 - 0.7], [0.301]])
    assert forest.predictions(shares)[:, 0].tolist() == [0.1, 0.1, 0.1, 0.9]


@pytest.mark.parametrize("seed", range(5))
def test_the_weights_of_the_documents_confidence_have_converged(seed, monkeypatch):
    draw = np.random.default_rng(seed)
    confidences = [draw.beta(30, 1, draw.integers(1, 30)) for _ in range(400)]
    correct = np.array([draw.random() < fields.prod() ** 0.6 for fields in confidences], float)
    fitted = fit_document(confidences, correct, np.ones(400), prior())
    monkeypatch.setattr(regression, "_SMALL_FIT_TOLERANCE", 1e-14)
    assert fit_document(confidences, correct, np.ones(400), prior()) == pytest.approx(fitted, abs=2e-5)
