import asyncio

import pytest

import llmconf
from llmconf.testing import FakeProvider
from tests.client.support import Way, tool_call_reply
from tests.frameworks import support
from tests.frameworks.support import CLAUDE, GPT, OTHER_TEXT, RIGHT, TEXT, Invoice, Note, sync_and_async

pydantic_ai = pytest.importorskip("pydantic_ai")
pytestmark = support.no_llmconf_warning

each_api = pytest.mark.parametrize("api", ["chat", "responses", "messages"])
each_output = pytest.mark.parametrize("output", ["ToolOutput", "NativeOutput", "PromptedOutput"])


def agent(api, fake, output_type, store=None, client_options=None, **options):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    client = llmconf.wrap(Way(api, is_async=True).plain(fake, **client_options or {}), store=store)
    if api == "messages":
        model = AnthropicModel(CLAUDE, provider=AnthropicProvider(anthropic_client=client))
    else:
        model_class = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
        model = model_class(GPT, provider=OpenAIProvider(openai_client=client))
    return pydantic_ai.Agent(model, output_type=output_type, instructions="Extract the invoice.", **options)


def run(agent, text=TEXT, is_async=True):
    return (asyncio.run(agent.run(text)) if is_async else agent.run_sync(text)).output


@sync_and_async
@each_output
@each_api
def test_it_returns_the_vote(api, output, is_async):
    invoices = agent(api, support.outvoted_first(), getattr(pydantic_ai, output)(Invoice))
    with llmconf.capture(document=TEXT) as captured:
        invoice = run(invoices, is_async=is_async)
    support.assert_voted(invoice, captured)


@each_output
def test_it_gets_the_vote_when_it_streams_because_of_a_timeout(output):
    output_type = getattr(pydantic_ai, output)(Invoice)
    invoices = agent("messages", support.outvoted_first(), output_type, client_options={"timeout": 120})
    with llmconf.capture(document=TEXT) as captured:
        invoice = run(invoices)
    support.assert_voted(invoice, captured)


@each_output
@each_api
def test_two_schemas_do_not_share_a_class(api, output):
    classes = set()
    for model, data in ((Invoice, RIGHT), (Note, {"vendor": "Larkham Bakery"})):
        with llmconf.capture(document=TEXT) as captured:
            run(agent(api, FakeProvider(data), getattr(pydantic_ai, output)(model)))
        classes.add(captured.extraction.doc_class)
    assert len(classes - {"final_result", "Document"}) == 2


@each_api
def test_a_schema_gives_the_class_its_name_and_the_data_its_type(api):
    with llmconf.capture(document=TEXT, schema=Invoice) as captured:
        invoice = run(agent(api, support.outvoted_first(), Invoice))
    assert (captured.extraction.doc_class, captured.extraction.data) == ("Invoice", invoice)


@pytest.mark.parametrize("document", [TEXT, None], ids=["with document", "without"])
@pytest.mark.parametrize("rejected_by", ["the model's validator", "ModelRetry"])
@each_output
@each_api
def test_a_retry_does_not_queue_the_document_twice(api, output, rejected_by, document, store):
    class Unchecked(Note):
        total: float

    model = Unchecked if rejected_by == "ModelRetry" else Invoice
    invoices = agent(api, support.right_once_corrected(), getattr(pydantic_ai, output)(model), store)

    @invoices.output_validator
    def is_positive(invoice):
        if invoice.total < 0:
            raise pydantic_ai.ModelRetry("The total must be positive.")
        return invoice

    with llmconf.capture(document=document) as captured:
        invoice = run(invoices)
    support.assert_one_document_after_retry(Invoice(**invoice.model_dump()), captured, store)


@pytest.mark.parametrize("retries", [0, 1])
@each_output
def test_what_an_output_validator_rejects_is_never_finished(output, retries, llmconf_fitted_store):
    store, finished = llmconf_fitted_store, []
    invoices = agent(
        "chat", FakeProvider(RIGHT), getattr(pydantic_ai, output)(Invoice), store, retries=retries
    )

    @invoices.output_validator
    def is_known(invoice):
        finished.extend(store.finished())
        raise pydantic_ai.ModelRetry("The vendor is unknown.")

    with pytest.raises(pydantic_ai.UnexpectedModelBehavior), llmconf.capture(document=TEXT) as captured:
        run(invoices)
    assert captured.extraction.decision == "accept"
    assert ([*finished, *store.finished()], store.queue_size().documents) == ([], 1)


@pytest.mark.parametrize("output", ["ToolOutput", "NativeOutput"])
@each_api
def test_an_agents_ordinary_tools_run_once_and_do_not_change_the_pipeline(api, output):
    looked_up = []

    def look_up(name: str) -> str:
        """Find a vendor."""
        looked_up.append(name)
        return f"known vendor number {len(looked_up)}"

    def answering(data):
        first_turn = tool_call_reply(api, ("look_up", {"name": "Larkham"}))
        return lambda body: data if "known vendor" in str(body) else first_turn

    fake = FakeProvider(*map(answering, [support.WRONG, RIGHT, RIGHT, RIGHT, RIGHT]))
    invoices = agent(api, fake, getattr(pydantic_ai, output)(Invoice), tools=[look_up])
    pipelines = set()
    for text in (TEXT, OTHER_TEXT):
        with llmconf.capture(document=text) as captured:
            invoice = run(invoices, text)
        support.assert_voted(invoice, captured)
        pipelines.add(captured.extraction.calibration.pipeline)
    assert (looked_up, len(pipelines)) == (["Larkham", "Larkham"], 1)


def test_a_choice_of_output_types_is_scored_only_for_a_given_schema():
    with llmconf.capture(document=TEXT, schema=Invoice) as captured:
        invoice = run(agent("chat", support.outvoted_first(), [Note, Invoice]))
    support.assert_voted(invoice, captured)
    fake = FakeProvider(tool_call_reply("chat", ("final_result_Invoice", RIGHT)))
    with pytest.warns(llmconf.LlmconfWarning, match="several tools"):
        assert run(agent("chat", fake, [Note, Invoice])) == Invoice(**RIGHT)
