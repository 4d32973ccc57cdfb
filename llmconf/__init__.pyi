from . import runs as runs
from . import store as store
from . import testing as testing
from ._api import Store as Store
from ._client import wrap as wrap
from ._documents import Document as Document
from ._review.final import Final as Final
from ._sample import Sample as Sample
from ._schema import Match as Match
from ._schema import Rule as Rule
from ._scoring.recorded import score as score
from ._thresholds.policy import Threshold as Threshold
from .errors import InputError as InputError
from .errors import LimitError as LimitError
from .errors import LlmconfError as LlmconfError
from .errors import LlmconfWarning as LlmconfWarning
from .errors import NoUsableSample as NoUsableSample
from .errors import SchemaError as SchemaError
from .errors import StoreError as StoreError
from .notes import Note as Note
from .notes import ReasonCode as ReasonCode
from .notes import WarningCode as WarningCode
from .result import Extraction as Extraction
from .result import FieldResult as FieldResult
from .training._fit import FitReport as FitReport

__version__: str
