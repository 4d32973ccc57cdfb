"""Offline runs: many documents in, a result for each out, and no sample paid for twice."""

import lazy_loader

# The names of `__init__.pyi` load on first use, so that this import loads neither numpy nor SQLAlchemy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
