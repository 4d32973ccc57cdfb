from ._cassette import Cassette as Cassette
from ._fake import FakeProvider as FakeProvider
from ._results import make_extraction as make_extraction
from ._script import CUT_OFF as CUT_OFF
from ._script import FILTERED as FILTERED
from ._script import REFUSED as REFUSED
from ._script import Answer as Answer
from ._script import Fault as Fault
