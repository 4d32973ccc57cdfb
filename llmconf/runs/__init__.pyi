from ._errors import CostLimit as CostLimit
from ._errors import RunStopped as RunStopped
from ._inputs import list_documents as list_documents
from ._inputs import skipped_files as skipped_files
from ._iterator import Run as Run
from ._results import Estimate as Estimate
from ._results import RunResult as RunResult
from ._run import run as run
