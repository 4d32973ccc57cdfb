"""Write each API's requests, read its replies as samples, and return the vote in the SDK's own type."""

from llmconf.providers._anthropic_messages import Messages
from llmconf.providers._openai_chat import Chat
from llmconf.providers._openai_responses import Responses
from llmconf.providers.api import Api

APIS: dict[str, Api] = {api.name: api for api in (Chat(), Responses(), Messages())}
"""Every API that the wrapper speaks, by a name such as "openai.chat"."""

LENGTH_KEYS = tuple(api.length_key for api in APIS.values())
"""Each API's parameter that limits the length of a reply."""


def apis_of(*sdks: str) -> dict[str, Api]:
    """Return the APIs of these SDKs by short name, such as "chat". `extract` uses the first by default."""
    return {name.partition(".")[2]: api for name, api in APIS.items() if api.sdk in sdks}


__all__ = ["APIS", "LENGTH_KEYS", "Api", "apis_of"]
