"""A calibrated probability for every field that an LLM extracts from OCR text.

The public names are listed in `__init__.pyi`. Any module whose name starts with an underscore is private.
"""

import lazy_loader

__version__ = "0.1.0"

# Names load on first use, so that `import llmconf` costs a program nothing that it does not call.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
