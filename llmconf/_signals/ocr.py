"""What the OCR engine thought of the words under a value."""

import math
from bisect import bisect_left, bisect_right

from llmconf._signals.context import NAN, Features, SignalContext
from llmconf._text.index import Span

NAMES = ("ocr", "ocr_lowest", "ocr_best_mention", "ocr_page", "region")


def _doubt(confidence: float) -> float:
    """Engines crowd their scores just under 1, so the distance from 1 is spread out."""
    return math.sqrt(1 - confidence)


def measure(context: SignalContext) -> list[Features]:
    document = context.source.document
    words = [word for word in document.words if word[2] is not None] if document else []
    regions = sorted(document.regions) if document else []
    if not words and not regions:
        return [(NAN,) * len(NAMES)] * len(context.candidates)
    starts, ends = [word[0] for word in words], [word[1] for word in words]
    scores = [word[2] or 0.0 for word in words]
    overall = _doubt(sum(scores) / len(scores)) if scores else NAN
    longest = max((region.end - region.start for region in regions), default=0)

    def under(span: Span) -> list[float]:
        return scores[bisect_right(ends, span[0]) : bisect_left(starts, span[1])]

    def region_score(span: Span) -> float:
        near = regions[bisect_left(regions, (span[0] - longest,)) : bisect_left(regions, (span[1],))]
        return min((region.confidence for region in near if region.end > span[0]), default=NAN)

    rows: list[Features] = []
    for candidate, finding, span in zip(context.candidates, context.findings, context.spans, strict=True):
        region = region_score(span) if span and regions else NAN
        if not span or not finding or not (own := under(span)):
            rows.append((NAN, NAN, NAN, overall, region))
            continue
        lowest = min(own)
        others = () if candidate.slot.row else finding.spans[:6]
        best = max((min(under(other), default=0.0) for other in others), default=lowest)
        rows.append((lowest, _doubt(lowest), _doubt(best), overall, region))
    return rows
