"""A request in, neutral samples out, and the voted answer back in the SDK's own type. A file per API."""

from llmconf.providers._anthropic_messages import Messages
from llmconf.providers._openai_chat import Chat
from llmconf.providers._openai_responses import Responses
from llmconf.providers.api import Api

APIS: dict[str, Api] = {api.name: api for api in (Chat(), Responses(), Messages())}
LENGTH_KEYS = tuple(api.length_key for api in APIS.values())


def apis_of(*sdks: str) -> dict[str, Api]:
    """By their short names. The first is the one that `extract` uses."""
    return {name.partition(".")[2]: api for name, api in APIS.items() if api.sdk in sdks}


__all__ = ["APIS", "LENGTH_KEYS", "Api", "apis_of"]
