"""Python imports this at start-up, because conftest.py puts this folder on PYTHONPATH."""

import loopback_only

loopback_only.install()
