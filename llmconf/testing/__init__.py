"""Test code that uses llmconf, with no key and no network. The names are listed in `__init__.pyi`."""

import lazy_loader

# pytest imports this package in every run of every user's tests, so nothing loads until it is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
