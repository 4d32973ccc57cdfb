import json
import random

import llmconf
from llmconf._scoring.job import make_job
from llmconf._scoring.options import Options
from llmconf._signals.context_words import ContextWords, DocumentWords
from llmconf._signals.feature_table import column_names
from llmconf._signals.features import measure
from llmconf._signals.user_code import RuleResult, UserCode, UserResults
from llmconf._voting.parsing import parse_samples
from llmconf._voting.tally import tally_votes
from llmconf.calibration._model.calibrator import prior
from llmconf.calibration._model.design_matrix import design_matrix_for
from tests.signals.support import NUMBER, schema

STORED_COLUMNS = """
    agreement support dissent margin unanimous rival_values rival_likeness rival_longer rival_shorter
    null_rival row_dissent rows_left_out document_dissent failed_samples samples token_probability
    token_joint token_lowest token_first token_edges token_whole token_doubts token_share token_mass
    document_tokens self_report self_mean self_lowest citation quote_match grounding present absent edits
    misread mentions rival_present document_absent date_ambiguous date_month_first other_dates dates_one_off
    position opens_line ends_line shared_place row_distance ocr ocr_lowest ocr_best_mention ocr_page region
    rules rule_broken adds_up equals_another adds_up_on_page length odd_characters in_row rows history
    confirmed confirmations corrected unseen near_miss near_miss_edits near_miss_weight near_miss_digits
    part_of_confirmed rival_confirmed known_words new_words misspelt_words corrected_words usual_size
    usual_start usual_end cue cue_elsewhere cue_on_page likely_filled
"""


def test_the_columns_that_released_calibrators_name_are_all_there():
    columns, stored = column_names(("mine",)), [*STORED_COLUMNS.split(), "user:mine"]
    assert [name for name in columns if name in stored] == stored
    assert len(set(columns)) == len(columns)


def test_the_prior_names_only_terms_that_exist():
    terms = set(design_matrix_for(column_names(())).terms)
    assert all(weights.keys() <= terms for weights in prior().weights.values())


def test_the_stored_results_of_user_code_stand_in_for_the_code():
    rule = llmconf.Rule("small", "x", lambda data: data["x"] < 2)
    job = make_job(schema(x=NUMBER), "1", Options(rules=[rule], signals={"mine": lambda _, x, __: x / 4}))
    parsed, _, _ = parse_samples(job.schema, [llmconf.Sample('{"x": 1}'), llmconf.Sample('{"x": 2}')])

    def features(user_code):
        tally = tally_votes(job.schema.root, parsed, user_code.same)
        return measure(job.schema, job.document_index, tally, len(parsed), user_code).values

    with_code = features(job.user_code)
    stored = json.loads(json.dumps(job.user_code.results.to_json()))
    assert stored == {
        "rules": {'["x", 1]': [["small", True]], '["x", 2]': [["small", False]]},
        "signals": {"mine": {'["x", 1]': 0.25, '["x", 2]': 0.5}},
    }
    assert features(UserCode(stored_results=stored)).tobytes() == with_code.tobytes()


def test_user_results_survive_json():
    results = UserResults({"pair": True}, {"value": [RuleResult("sum", False)]}, {"mine": {"value": None}})
    stored = json.loads(json.dumps(results.to_json()))
    assert list(stored) == ["same", "rules", "signals"]
    assert UserResults.from_json(stored) == results


def test_the_order_of_a_set_of_words_does_not_change_a_feature():
    rng = random.Random(0)
    # These collide in a set, so their order in it follows the order in which they were added.
    vocabulary = [1024 * number for number in range(60)]
    documents = [
        DocumentWords(frozenset(rng.sample(vocabulary, 30)), {"x": frozenset()}, frozenset(empty_fields))
        for empty_fields in [["x"], []] * 20
    ]
    words = ContextWords.learn(documents)
    shuffled = [frozenset(rng.sample(vocabulary, len(vocabulary))) for _ in range(20)]
    assert len({words.measure(["x"], [None], in_document)[0].likely_filled for in_document in shuffled}) == 1
