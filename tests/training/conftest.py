from tests.scoring.conftest import fitted, fitted_file, store

__all__ = ["fitted", "fitted_file", "store"]
