"""Wording that is learned from labels.

Some words lead up to a right value ("total", not "cash"), and some mark a document in which a field is
filled. Words are kept as checksums, and only those that several documents share, so a calibrator holds no
text.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from llmconf._signals.context import NAN
from llmconf._signals.grounding.spans import words_before
from llmconf._text.fingerprint import text_checksum
from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import words_of
from llmconf.calibration._arrays import Floats

Words = frozenset[int]
"""The checksums of some words."""

_MIN_DOCUMENTS = 3
"""How many documents must share a word, or have a field empty and filled, before anything is read into it."""

_MAX_WORDS = 2500
"""Only the commonest words are kept, which bounds a calibrator's size."""

_MAX_CHARACTERS = 100_000
"""How much of a long document is read for its words."""

_STRENGTH_SMOOTHING, _VARIANCE_SMOOTHING = 2, 3
"""Documents that are added to a word's count, so that a rare word proves little."""

_COMMON_WORD_MARGIN = 1.1
"""Just over 1, so that a word which every document has keeps some variance."""

_FILLED_SCALE = 10
"""Brings `likely_filled` to the range of the other features."""


class Features(NamedTuple):
    """A "cue" in these stored names is a word's strength: how often it leads up to the field's value."""

    cue: float = NAN
    """The strongest of the words before this value."""
    cue_elsewhere: float = NAN
    """How much stronger the document's strongest word is."""
    cue_on_page: float = NAN
    """The document's strongest word."""
    likely_filled: float = NAN
    """It is positive if the document's words go with a filled field, and negative if with an empty one."""


_UNMEASURED = Features()


class DocumentWords(NamedTuple):
    """The words of one labelled document."""

    words: Words
    before: dict[str, Words]
    """By labelled field, the words before the right value."""
    empty_fields: frozenset[str]
    """The fields whose right value is null."""

    @classmethod
    def merge(cls, copies: Sequence["DocumentWords"]) -> "DocumentWords":
        """Make near copies count as one document. A field is empty if it is so wherever it has a label."""
        if len(copies) == 1:
            return copies[0]
        before: dict[str, Words] = {}
        for copy in copies:
            for field, words in copy.before.items():
                before[field] = words.union(before.get(field, ()))
        filled = {field for copy in copies for field in copy.before.keys() - copy.empty_fields}
        all_words = frozenset(word for copy in copies for word in copy.words)
        return cls(all_words, before, frozenset(before.keys() - filled))


class _Counts(NamedTuple):
    """Numbers of documents. The two tables have a row for each field and a column for each word."""

    with_word: Floats
    labelled: Floats
    """By field, those in which it has a label."""
    empty: Floats
    """By field, those in which it is empty."""
    word_before_value: Floats
    """Those in which the word leads up to the field's right value."""
    empty_with_word: Floats
    """Those that have the word, and in which the field is empty."""


_STORED_NAMES = {
    "with_word": "pages",
    "labelled": "labelled",
    "empty": "empties",
    "word_before_value": "hits",
    "empty_with_word": "empty_pages",
}


def words_in(index: TextIndex | None) -> Words:
    if index is None:
        return frozenset()
    return frozenset(map(text_checksum, set(words_of(index.text[:_MAX_CHARACTERS]))))


def words_leading_to(index: TextIndex, spans: Iterable[Span]) -> Words:
    """Return the words before any of a value's places."""
    return frozenset(text_checksum(word) for start, _ in spans for word in words_before(index, start))


@dataclass(frozen=True, eq=False)
class ContextWords:
    """What the labelled documents of a class say about its words."""

    words: dict[int, int]
    """Each word's column in the counts."""
    fields: dict[str, int]
    """Each field's row in the counts."""
    document_count: int
    counts: _Counts

    @classmethod
    def learn(cls, documents: Sequence[DocumentWords]) -> "ContextWords":
        words = _numbered(_commonest_words(documents))
        fields = _numbered(sorted({field for document in documents for field in document.before}))
        return cls(words, fields, len(documents), _count(documents, words, fields))

    def without(self, documents: Sequence[DocumentWords]) -> "ContextWords":
        """Take some of the documents that were learned from out of the counts."""
        removed = _count(documents, self.words, self.fields)
        counts = _Counts._make(total - part for total, part in zip(self.counts, removed, strict=True))
        return ContextWords(self.words, self.fields, self.document_count - len(documents), counts)

    def to_json(self) -> dict[str, Any]:
        stored = {"words": list(self.words), "fields": list(self.fields), "documents": self.document_count}
        for name, stored_name in _STORED_NAMES.items():
            stored[stored_name] = getattr(self.counts, name).astype(int).tolist()
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ContextWords":
        if not stored:
            return NO_CONTEXT_WORDS
        arrays = {name: np.array(stored[stored_name], float) for name, stored_name in _STORED_NAMES.items()}
        words, fields = _numbered(stored["words"]), _numbered(stored["fields"])
        return cls(words, fields, stored["documents"], _Counts(**arrays))

    def measure(
        self, fields: Sequence[str], words_before: Sequence[Words | None], document_words: Words
    ) -> list[Features]:
        """Measure each candidate, given its field and the words before it."""
        # A set's order varies between processes, and with it the rounding of the sums over these words.
        shared_words = sorted(self.words.keys() & document_words)
        if not shared_words or not self.fields:
            return [_UNMEASURED] * len(fields)
        counts = self._counts_of(shared_words)
        # The documents that have the word and a label for the field, if the two are unrelated.
        expected = counts.with_word * (counts.labelled / self.document_count)
        table = _strengths(counts, expected)
        strengths, strongest = table.tolist(), table.max(axis=1).tolist()
        likely_filled = _likely_filled(counts, expected, self.document_count)
        columns = _numbered(shared_words)
        features = []
        for field, words in zip(fields, words_before, strict=True):
            row = self.fields.get(field)
            if row is None:
                features.append(_UNMEASURED)
                continue
            strength = NAN if words is None else _strongest(words, strengths[row], columns)
            features.append(
                Features(
                    cue=strength,
                    cue_elsewhere=strongest[row] - strength,
                    cue_on_page=strongest[row],
                    likely_filled=likely_filled[row],
                )
            )
        return features

    def _counts_of(self, words: list[int]) -> _Counts:
        """Keep these words' columns, and shape the counts by field so that they broadcast over them."""
        columns = np.array([self.words[word] for word in words])
        return _Counts(
            with_word=self.counts.with_word[columns],
            labelled=self.counts.labelled[:, None],
            empty=self.counts.empty[:, None],
            word_before_value=self.counts.word_before_value[:, columns],
            empty_with_word=self.counts.empty_with_word[:, columns],
        )


def _numbered(items: Iterable[Any]) -> dict[Any, int]:
    return {item: number for number, item in enumerate(items)}


def _commonest_words(documents: Sequence[DocumentWords]) -> list[int]:
    counts = Counter(word for document in documents for word in document.words)
    shared = [word for word, count in counts.items() if count >= _MIN_DOCUMENTS]
    return sorted(shared, key=lambda word: (-counts[word], word))[:_MAX_WORDS]


def _count(documents: Sequence[DocumentWords], words: dict[int, int], fields: dict[str, int]) -> _Counts:
    counts = _Counts(
        with_word=np.zeros(len(words)),
        labelled=np.zeros(len(fields)),
        empty=np.zeros(len(fields)),
        word_before_value=np.zeros((len(fields), len(words))),
        empty_with_word=np.zeros((len(fields), len(words))),
    )
    for document in documents:
        columns = np.array([words[word] for word in document.words if word in words], np.intp)
        counts.with_word[columns] += 1
        for field, before in document.before.items():
            row = fields[field]
            counts.labelled[row] += 1
            for word in before & words.keys():
                counts.word_before_value[row, words[word]] += 1
            if field in document.empty_fields:
                counts.empty[row] += 1
                counts.empty_with_word[row, columns] += 1
    return counts


def _strengths(counts: _Counts, expected: Floats) -> Floats:
    """For each field and word, return the share of the word's documents in which it leads up to the value."""
    shares = counts.word_before_value / np.maximum(counts.word_before_value, expected + _STRENGTH_SMOOTHING)
    return np.where(counts.with_word >= _MIN_DOCUMENTS, shares, 0.0)


def _strongest(words: Words, strengths: list[float], columns: dict[int, int]) -> float:
    return max([strengths[columns[word]] for word in words if word in columns], default=0.0)


def _likely_filled(counts: _Counts, expected: Floats, document_count: int) -> list[float]:
    """For each field, combine the words' z-scores for "it is empty less often where this word appears"."""
    varies = (counts.empty >= _MIN_DOCUMENTS) & (counts.labelled - counts.empty >= _MIN_DOCUMENTS)
    if not varies.any():
        return [NAN] * len(varies)
    # The rate of a field that does not vary is never used. It only must not divide by zero.
    empty_rate = np.where(varies, counts.empty / np.maximum(counts.labelled, 1), 0.5)
    rarity = _COMMON_WORD_MARGIN - counts.with_word / document_count
    variance = empty_rate * (1 - empty_rate) * (expected + _VARIANCE_SMOOTHING) * rarity
    shortfall = empty_rate * expected - counts.empty_with_word
    z_scores = shortfall / np.sqrt(variance)
    z_scores[:, counts.with_word < _MIN_DOCUMENTS] = 0.0
    # Cubing lets the few informative words outweigh the many that say nothing.
    squares = z_scores * z_scores
    combined = (squares * z_scores).sum(axis=1) / np.sqrt((squares * squares).sum(axis=1) + 1)
    likely_filled: list[float] = np.where(varies[:, 0], combined / _FILLED_SCALE, NAN).tolist()
    return likely_filled


NO_CONTEXT_WORDS = ContextWords.learn([])
