"""What does and does not make a new pipeline."""

import json

import httpx2
import pytest

import llmconf
from llmconf.testing import Answer
from llmconf.testing._wire import reply_body
from tests.client.support import CHAT, RESPONSES, RIGHT, TEXT, Invoice, user, warning_text, ways

OTHER = 'Tarn & Fell\n"Total" 9.10\n'


def pipeline(store, result):
    return store.get(result.id).pipeline


@ways()
def test_the_prompt_is_the_messages_without_the_document(way, llmconf_store):
    client, _ = way.wrap(RIGHT, store=llmconf_store)

    def prompt(template, document, **options):
        response = way.parse(client, words=template.format(document), document=document, **options)
        return pipeline(llmconf_store, response.extraction).prompt

    assert prompt("Read:\n{}\nThanks", TEXT) == prompt("Read:\n{}\nThanks", OTHER)
    assert prompt("Read:\n{}\nThanks", TEXT) != prompt("Read well:\n{}\nThanks", TEXT)
    assert (
        prompt("Read: {}", TEXT, prompt_version="v1")
        == prompt("Copy: {}", OTHER, prompt_version="v1")
        == "v1"
    )


@pytest.mark.parametrize("spell", [str.strip, json.dumps, lambda text: [{"type": "text", "text": text}]])
def test_the_document_is_found_as_callers_embed_it(spell):
    client, _ = CHAT.wrap(RIGHT)
    results = [
        CHAT.parse(client, words=spell(text), document=llmconf.Document(text)).extraction
        for text in (TEXT, OTHER)
    ]
    assert results[0].calibration.pipeline == results[1].calibration.pipeline
    assert results[1].warnings == []


def test_an_image_beside_the_document_is_no_part_of_the_prompt():
    client, _ = CHAT.wrap(RIGHT)
    results = [
        CHAT.parse(client, words=[{"type": "image_url", "image_url": {"url": url}}], document=text).extraction
        for url, text in (("data:image/png;base64,AA", TEXT), ("data:image/png;base64,BB", OTHER))
    ]
    assert results[0].calibration.pipeline == results[1].calibration.pipeline
    assert results[0].fields["total"].signals.grounding == 1


def test_a_document_that_is_not_in_the_messages_is_reported():
    assert "prompt_version" in warning_text(
        CHAT.parse(CHAT.wrap(RIGHT)[0], words=TEXT.upper(), document=TEXT).extraction
    )


def test_with_neither_keyword_the_prompt_is_unknown(llmconf_store):
    result = CHAT.parse(CHAT.wrap(RIGHT, store=llmconf_store)[0]).extraction
    assert pipeline(llmconf_store, result).prompt is None
    assert result.text == TEXT


def test_each_part_is_recorded(llmconf_store):
    def dated(body):
        return httpx2.Response(
            200, json=reply_body(CHAT.api, body, [Answer(RIGHT)] * body.get("n", 1)) | {"model": "m-2026"}
        )

    client, _ = CHAT.wrap(dated, store=llmconf_store)
    base = pipeline(llmconf_store, CHAT.extract(client, temperature=0.7, seed=1))
    assert (base.provider, base.model, base.sampling) == (
        "openai.chat",
        "m-2026",
        "n=5 temperature=0.7 evidence=on",
    )

    def changes(client=client, **options):
        return pipeline(llmconf_store, CHAT.extract(client, **{"temperature": 0.7} | options)).changes_from(
            base
        )

    class Longer(Invoice):
        note: str | None = None

    assert changes(words=OTHER, seed=2, model="alias", timeout=30) == []
    assert changes(temperature=1.0) == changes(n_samples=3) == changes(reasoning_effort="low") == ["sampling"]
    assert changes(rules=[llmconf.Rule("positive", ["total"], lambda data: data["total"] > 0)]) == ["schema"]
    assert "schema" in changes(schema=Longer)
    assert changes(client.with_options(base_url="http://models.test:8000/v1")) == ["provider"]


def test_instructions_count_as_the_prompt():
    client, fake = RESPONSES.wrap(RIGHT)
    results = [
        RESPONSES.parse(client, input=conversation, instructions=instructions, document=TEXT).extraction
        for conversation, instructions in ((TEXT, "Read."), (TEXT, "Copy."), (user(TEXT), "Read."))
    ]
    assert results[0].calibration.pipeline != results[1].calibration.pipeline
    assert fake.requests[0]["instructions"].startswith("Read.\n\n")


def test_a_stored_prompt_counts_by_its_id_and_keeps_its_instructions():
    client, fake = RESPONSES.wrap(RIGHT)
    results = [RESPONSES.parse(client, prompt={"id": name}, document=TEXT).extraction for name in "ab"]
    assert results[0].calibration.pipeline != results[1].calibration.pipeline
    assert "instructions" not in fake.requests[0]
