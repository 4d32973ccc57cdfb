import json
import pickle

import pytest

from llmconf import Document, InputError


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([[0, 9, 0.5]], r"words\[0\] spans 0 to 9 in a text of 3"),
        ([[0, 1, 1], [0, 1, 96]], r"words\[1\] has the confidence 96"),
        ([[0, 1, float("nan")]], "confidence nan"),
        ([[0.5, 1, 1]], "whole offsets"),
        ([[0, 1, 1, 0]], "pages count from 1"),
        ([[0, 1, 1, 1, [1, 2]]], "four numbers"),
        (["a"], "must be"),
        ("a b", "must be a list"),
    ],
)
def test_words_must_fit_the_text(words, message):
    with pytest.raises(InputError, match=message):
        Document.from_json({"text": "a b", "words": words})


def test_readings_survive_json_and_pickling():
    document = Document("4l.20", readings=[Document("41.20", [(0, 5, 0.9, 1)]), Document("4120")])
    as_json = json.loads(json.dumps(document.to_json()))
    assert as_json == {
        "text": "4l.20",
        "readings": [{"text": "41.20", "words": [[0, 5, 0.9, 1]]}, {"text": "4120"}],
    }
    assert (
        Document.from_json(as_json) == pickle.loads(pickle.dumps(document)) == document != Document("4l.20")
    )


def test_the_readings_of_a_reading_join_the_list():
    document = Document("a", readings=[Document("b", readings=[Document("c")])])
    assert document.readings == (Document("b"), Document("c"))


def test_no_text_shows_in_the_repr():
    assert "secret" not in repr(Document("secret", readings=[Document("secret")]))


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        (["a"], r"readings\[0\] must be a Document, not str"),
        (Document("a"), '"readings" must be a list'),
        ("a", '"readings" must be a list'),
    ],
)
def test_readings_must_be_documents(readings, message):
    with pytest.raises(InputError, match=message):
        Document("a", readings=readings)


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ({"text": "a"}, '"readings" must be a list'),
        ([{"text": "a"}, {}], r'readings\[1\]: .* with a "text"'),
        ([{"text": "a", "words": [[0, 2, 1]]}], r"readings\[0\]: words\[0\] spans 0 to 2"),
        ([{"text": "a", "readings": [{"text": "b"}]}], "readings of its own"),
    ],
)
def test_a_bad_reading_in_json_is_named(readings, message):
    with pytest.raises(InputError, match=message):
        Document.from_json({"text": "a b", "readings": readings})


def test_pages_span_their_words():
    words = [(7, 8, None, 3), (0, 1, None, 1), (2, 3, None, 1), (5, 6, None)]
    assert Document("a b\n\nc d", words).pages == ((1, 0, 3), (3, 7, 8))


def test_words_without_page_numbers_make_no_pages():
    assert Document("a", [(0, 1, 0.5)]).pages == Document("a").pages == ()
