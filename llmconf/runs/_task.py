"""What a run does to each document, and the keys that find that work again."""

from dataclasses import dataclass, replace
from typing import Any

from llmconf._documents import Document
from llmconf._pipeline import FEATURES_VERSION, digest
from llmconf._schema import Schema
from llmconf._scoring.job import Job, make_job
from llmconf._scoring.options import Options


@dataclass(frozen=True)
class Task:
    schema: Schema
    options: Options
    code: str = ""
    """Changes when the user's validators, rules or signals are edited."""

    def __post_init__(self) -> None:
        # A bad option fails here, once, and not on every document.
        self.job(Document(""), "")

    @property
    def doc_class(self) -> str:
        return self.options.doc_class or self.schema.name

    def job(self, document: Document, document_id: str | None) -> Job:
        return make_job(self.schema, document, replace(self.options, document_id=document_id))

    def keys(self, job: Job, source: Any) -> "Keys":
        """`source` is JSON that tells where the samples come from."""
        document = job.document or Document("")
        samples = [job.doc_class, job.document_id, document.text, job.schema.digest, source]
        scoring = [job.options.n_samples, job.schema_version, document.words, document.regions]
        return Keys(
            digest(samples), digest(scoring), digest([self.code, job.options.borrow_from, FEATURES_VERSION])
        )


@dataclass(frozen=True)
class Keys:
    """A record's key has these parts, so that a later run can tell how much of the work still holds."""

    samples: str
    """All that the model saw. Under this alone the paid replies are kept."""
    pipeline: str
    """How many samples are used, and what they are checked against."""
    code: str

    def full(self, *revisions: int) -> str:
        """With the counters that a fit or a new policy moves."""
        return ":".join([self.samples, self.pipeline, self.code, *map(str, revisions)])

    def same_samples(self, key: str | None) -> bool:
        return (key or "").startswith(f"{self.samples}:")

    def same_pipeline(self, key: str | None) -> bool:
        return (key or "").startswith(f"{self.samples}:{self.pipeline}:")
