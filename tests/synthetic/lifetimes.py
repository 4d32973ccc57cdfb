"""The whole life of a class on made-up scores: routing, answers as they come, and a refit every night.

The thresholds come from the code that a store uses. Only the calibrators are made up: each night's scores
stray from the true ones in a new way, and less as labels gather.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit

from llmconf._thresholds.allowance import after_allowance
from llmconf._thresholds.cutoffs import Backlog
from llmconf._thresholds.inputs import Deliveries, OpenAudits, ThresholdInputs
from llmconf._thresholds.lifetime import next_threshold
from llmconf._thresholds.policy import Policy, Threshold, route
from llmconf._thresholds.refits import compare_calibrators
from llmconf._thresholds.watch import ALL_FIELDS, Audits, ease, tighten_if_broken
from llmconf.calibration._heldout import HeldOut
from tests.synthetic.stream import World

_STRAY = 4.0
"""The scores of a fit on n documents stray by this many logits, over the square root of n."""


@dataclass(frozen=True)
class Team:
    """How documents arrive and are reviewed."""

    days: int = 20
    per_day: int = 25
    gold: int = 0
    """The documents that are labelled in full before the first day."""
    lag: int = 0
    """The days that a review waits."""
    skips_errors: float = 0.0
    """The chance that an audit which would find an error is never answered."""
    last_fit: int | None = None
    """The last day after which there is a fit."""
    drift: tuple[int, int, float] | None = None
    """From which day, and up to which, what further share of fields is wrong, whatever their scores."""


class Documents:
    """Made-up documents, with the features by which a calibrator's scores stray."""

    def __init__(self, world: World, count: int, rng: np.random.Generator) -> None:
        self.labels = world.draw(count, rng)
        self.document = self.labels.document
        self.logit = logit(self.labels.confidence)
        self.features = rng.normal(size=(len(self.document), 2))
        self.length = np.bincount(self.document)
        wrecked = world.chance_wrecked(self.length)
        # A document that is wholly wrong has no doubtful field, so it has more of the confident ones.
        wrecked = wrecked / (wrecked + (1 - wrecked) * (1 - world.doubtful))
        otherwise_right = (1 - wrecked[self.document]) * (1 - world.unseen)
        self.chance_wrong = 1 - expit(2 * logit(self.labels.before)) * otherwise_right

    def per_document(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.document, values).astype(float)

    def scores(self, model: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The confidences of the fields and of the documents."""
        confidence = expit(self.logit + self.features @ model)
        return confidence, np.exp(self.per_document(np.log(confidence)))

    def error_of_accepted(self, model: np.ndarray, threshold: Threshold) -> float:
        confidence, document_confidence = self.scores(model)
        cutoff = min(threshold.cutoffs.values())
        covered = self.length <= threshold.max_fields
        if threshold.policy.per == "document":
            return 1 - self.labels.document_correct[covered & (document_confidence >= cutoff)].mean()
        return self.chance_wrong[covered[self.document] & (confidence >= cutoff)].mean()

    def best_share(self, min_accuracy: float) -> float:
        """The share of fields that could be accepted if every field's chance of being wrong were known."""
        return float(np.mean(np.cumsum(np.sort(self.chance_wrong)) <= (1 - min_accuracy) * len(self.logit)))


@dataclass
class Day:
    """What one day delivered, in fields or in documents as the policy counts."""

    count: int
    accepted: int
    wrong: int
    model: np.ndarray
    threshold: Threshold | None = field(repr=False)

    @property
    def routing(self) -> tuple[float, ...]:
        return (*self.model, self.threshold.max_fields, *self.threshold.cutoffs.values())


class Life:
    """One class under one policy. A document's time is its number plus one."""

    def __init__(self, policy: Policy, world: World, team: Team, seed: int) -> None:
        self.policy, self.team, self.rng = replace(policy, seed=seed), team, np.random.default_rng(seed)
        count = team.gold + team.days * team.per_day
        self.documents = Documents(world, count, self.rng)
        document = self.documents.document
        self.wrong = self.documents.labels.correct == 0
        if team.drift:
            first, last, share = team.drift
            day = (document - team.gold) // team.per_day
            self.wrong |= (first <= day) & (day < last) & (self.rng.random(len(day)) < share)
        self.starts = np.searchsorted(document, np.arange(count + 1))
        self.passed, self.audited = np.zeros(len(document), bool), np.zeros(len(document), bool)
        self.skipped = self.wrong & (self.rng.random(count) < team.skips_errors)[document]
        self.time, self.cutoff, self.audit_rate = (
            np.arange(1.0, count + 1),
            np.full(count, np.inf),
            np.ones(count),
        )
        self.routed = self.answered = team.gold
        self.model, self.threshold = np.zeros(2), None

    def run(self, until_tightened: bool = False) -> list[Day]:
        days = []
        if self.team.gold:
            self._fit()
        for number in range(self.team.days):
            days.append(self._route_a_day())
            self.answered = max(self.team.gold, self.routed - self.team.lag * self.team.per_day)
            self._watch()
            if until_tightened and self.threshold and self.threshold.state == "tightened":
                break
            if self.answered and (self.team.last_fit is None or number <= self.team.last_fit):
                self._fit()
        return days

    def _route_a_day(self) -> Day:
        confidence, document_confidence = self.documents.scores(self.model)
        first, self.routed = self.routed, self.routed + self.team.per_day
        for number in range(first, self.routed) if self.threshold and self.threshold.cutoffs else ():
            threshold = after_allowance(self.threshold, number - int(self.threshold.standing.allowance_from))
            own = slice(self.starts[number], self.starts[number + 1])
            names, scores = self.documents.labels.field[own].tolist(), confidence[own].tolist()
            routings = route(threshold, names, scores, document_confidence[number], str(number))
            self.audited[own] = [routing.audit for routing in routings]
            self.passed[own] = [routing.audit or routing.decision == "accept" for routing in routings]
            self.cutoff[number], self.audit_rate[number] = (
                min(threshold.cutoffs.values()),
                threshold.audit_rate,
            )
        accepted = self.passed & ~self.audited
        counts = [
            self._units(which)[first : self.routed].sum()
            for which in (accepted | True, accepted, accepted & self.wrong)
        ]
        return Day(*map(int, counts), self.model, self.threshold)

    def _units(self, which: np.ndarray) -> np.ndarray:
        counts = self.documents.per_document(which)
        return np.minimum(counts, 1) if self.policy.per == "document" else counts

    def _labelled(self) -> np.ndarray:
        asked = ~self.passed | (self.audited & ~self.skipped)
        return asked & (self.documents.document < self.answered)

    def _watch(self) -> None:
        if not (self.threshold and self.threshold.cutoffs):
            return
        checked = self.audited & self._labelled()
        columns = map(self._units, (checked, checked & self.wrong, self.audited & ~checked))
        audits = Audits(self.time, *columns)[: self.answered]
        audits = {ALL_FIELDS: audits[audits.checked + audits.unanswered > 0]}
        if self.threshold.state == "tightened":
            self.threshold = ease(self.threshold, audits)
        else:
            self.threshold = tighten_if_broken(self.threshold, audits, self.routed + 0.5)

    def _fit(self) -> None:
        model = self.rng.normal(size=2) * _STRAY / np.sqrt(2 * self.answered)
        new = self.inputs(model)
        if self.threshold is None:
            self.model, self.threshold = model, next_threshold(self.policy, new, None)
            return
        compared = compare_calibrators(self.policy, self.inputs(self.model), new, self.threshold)
        if compared.new_is_better is False:
            self.threshold = compared.kept
        else:
            self.model, self.threshold = model, compared.new

    def inputs(self, model: np.ndarray) -> ThresholdInputs:
        documents, labelled = self.documents, self._labelled()
        document, is_open = documents.document, self.audited & ~labelled
        live = slice(self.team.gold, self.routed)
        deliveries = Deliveries(
            routed_at=self.time[live],
            cutoff=self.cutoff[live],
            audit_rate=self.audit_rate[live],
            field_count=np.diff(self.starts)[live].astype(float),
            finished=(documents.per_document((self.audited | ~self.passed) & ~labelled) == 0)[live],
            wrong_audits=documents.per_document(self.audited & labelled & self.wrong)[live],
            reported_errors=np.zeros(self.routed - self.team.gold),
        )
        of_open = document[is_open]
        open_audits = OpenAudits(
            self.time[of_open], self.audit_rate[of_open], of_open, documents.labels.field[is_open]
        )
        has_label = documents.per_document(labelled) > 0
        allowance_from = self.threshold.standing.allowance_from if self.threshold else self.routed
        return ThresholdInputs(
            heldout=self._heldout(model, labelled, has_label),
            routed_at=self.time[has_label],
            deliveries=deliveries,
            open_audits=open_audits,
            now=self.routed + 0.5,
            policy_set_at=self.team.gold + 0.5,
            backlog=Backlog(int(self.audited.sum()), int(is_open.sum())),
            allowance_used=self.routed - int(allowance_from),
        )

    def _heldout(self, model: np.ndarray, labelled: np.ndarray, has_label: np.ndarray) -> HeldOut:
        documents = self.documents
        confidence, document_confidence = documents.scores(model)
        complete = documents.per_document(~labelled) == 0
        document_weight = complete / np.where(documents.per_document(self.passed), self.audit_rate, 1)
        all_right = np.where(complete, documents.per_document(self.wrong) == 0, np.nan)
        return HeldOut(
            confidence=confidence[labelled],
            before=confidence[labelled],
            correct=1.0 - self.wrong[labelled],
            weight=1 / np.where(self.passed, self.audit_rate[documents.document], 1)[labelled],
            document=(np.cumsum(has_label) - 1)[documents.document[labelled]],
            field=documents.labels.field[labelled],
            signals=np.zeros((labelled.sum(), 0)),
            document_confidence=document_confidence[has_label],
            document_correct=all_right[has_label],
            document_weight=document_weight[has_label],
            document_key=np.zeros((has_label.sum(), 2), np.int64),
            document_audit_rate=self.audit_rate[has_label],
            document_length=documents.length[has_label].astype(float),
        )


def broke_its_promise(policy: Policy, days: list[Day], population: Documents) -> bool:
    """Judge by true error rates: an accuracy target on all deliveries up to each day, or else each day."""
    error_of = {}
    for day in days:
        if day.accepted and day.routing not in error_of:
            error_of[day.routing] = population.error_of_accepted(day.model, day.threshold)
    if policy.min_accuracy is None:
        return max(error_of.values(), default=0) > policy.limit
    wrong = np.cumsum([day.accepted and day.accepted * error_of[day.routing] for day in days])
    return bool((wrong > policy.limit * np.cumsum([day.count for day in days])).any())


def counted_above_limit(policy: Policy, days: list[Day]) -> np.ndarray:
    """Say for each day whether the errors that really got through so far are more than the limit allows."""
    among = [day.accepted if policy.min_accuracy is None else day.count for day in days]
    return np.cumsum([day.wrong for day in days]) > policy.limit * np.cumsum(among)
