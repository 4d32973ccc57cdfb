"""A prior that has not seen the documents it is measured on."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

from benchmarks import prior
from benchmarks.corpus import family, hosted_names, set_names
from llmconf.calibration._model.calibrator import Calibrator

_load = cache(prior.load)


@cache
def _prior_without(corpus: Path, left_out: str) -> Calibrator:
    others = [name for name in set_names(corpus) + hosted_names(corpus) if family(name) != left_out]
    if not others:
        return prior.COMMON_SENSE
    return prior.fit_prior([variant for name in others for variant in _load(corpus, name)])


@contextmanager
def unseen_prior(corpus: Path, name: str, keep: Path | None = None) -> Iterator[None]:
    """Make this process and its children use a prior fitted without the family of the set `name`.

    With `keep`, the prior is saved in that folder, and one that is already there is used as it is.
    """
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(keep or temporary, f"prior-without-{family(name)}.json").absolute()
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            prior.save(_prior_without(corpus, family(name)), path)
        with mock.patch.dict(os.environ, LLMCONF_PRIOR=str(path)):
            yield
