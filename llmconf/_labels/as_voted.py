"""Put an extraction's outcomes under the paths of its tally, from which a fit measures the features."""

from dataclasses import replace

from llmconf._schema.paths import value_at
from llmconf._schema.tracing import Trace
from llmconf.store._records import Labelled, Outcome


def as_voted(labelled: Labelled) -> Labelled:
    """Return the extraction as it was before validators and defaults moved or changed its values.

    Its fields and outcomes have the paths and the values of the voted JSON, and each outcome still says
    whether what the caller got was right. A value that no voted value stands for is left out.
    """
    record = labelled.record
    result, trace = record.result, record.scoring.trace
    if result.validated is None and not trace.sources:
        return labelled
    fields = {}
    outcomes: dict[str, Outcome] = {}
    for path, field in result.fields.items():
        source = trace.sources.get(path, path)
        if source is None:
            continue
        is_list = record.schema.node_at(source).is_collection
        voted = value_at(result.raw, source)
        fields[source] = replace(field, value=len(voted or ()) if is_list else voted)
        outcome = labelled.outcomes.get(path)
        # A default object has several entries for one voted null, which is right only if they all are.
        if outcome and (source not in outcomes or not outcome.correct):
            truth = voted if outcome.correct and not is_list else outcome.truth
            outcomes[source] = replace(outcome, path=source, truth=truth)
    voted_result = replace(result, data=result.raw, fields=fields, validated=None)
    scoring = replace(record.scoring, trace=Trace())
    return Labelled(replace(record, result=voted_result, scoring=scoring), outcomes, labelled.truth)
