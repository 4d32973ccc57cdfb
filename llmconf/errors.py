"""What llmconf raises. No message holds document text or a key."""

import sys
import warnings

from llmconf.notes import codes_of


class LlmconfError(Exception):
    """Base of every error of llmconf's own. The command line prints these as one line."""


class InputError(LlmconfError, ValueError):
    """The caller gave something unusable. The message names the cause and where it is."""


class SchemaError(InputError):
    """The schema cannot be scored."""


class LimitError(InputError):
    """The input is past a limit in `llmconf.limits`."""


class NoUsableSample(LlmconfError):
    """Every sample was cut off, refused, filtered or invalid.

    If samples had the right shape but your model's validation rejected them all, its error is the cause of
    this one.

    Attributes:
        extraction_id: In that case and with a store, the id of the extraction that was saved and queued for
            review. Otherwise None.
    """

    extraction_id: str | None = None


class StoreError(LlmconfError):
    """The store could not be opened, read or written."""


class MissingStoreError(StoreError):
    """The location holds no store, and the caller asked for none to be created."""


class LlmconfWarning(UserWarning):
    """A call worked, but with less than was asked for."""

    @property
    def code(self) -> str:
        """One of `llmconf.notes.WarningCode`. It stays the same when the wording changes."""
        return codes_of(self.args)[0]


def warn(message: str) -> None:
    """Warn at the line of the program that called llmconf."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("llmconf."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LlmconfWarning, stacklevel=level)
