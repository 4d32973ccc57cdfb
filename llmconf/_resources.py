"""Where the prompts and the demo's recordings are."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout keeps them at its top level.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


@cache
def prompt(name: str) -> str:
    return (ROOT / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()
