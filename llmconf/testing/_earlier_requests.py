"""How the request being sent differs from the first release's, whose cassettes must still replay."""

from typing import Any

from llmconf._client.transport import SENDING
from llmconf.providers._instructions import instructions
from llmconf.providers._json import omit
from llmconf.providers.api import Capability


def is_redraw() -> bool:
    """Return whether the request draws samples again with a temperature, which that release never did."""
    sending = SENDING.get()
    if sending is None:
        return False
    request, sample_request = sending
    return request.adds_temperature(sample_request) and request.api.default_temperature is None


def as_first_released(body: Any) -> Any:
    """Return the body as that release sent it, offering null for every optional field and no temperature."""
    sending = SENDING.get()
    if sending is None:
        return body
    request, sample_request = sending
    if request.adds_temperature(sample_request) and not is_redraw():
        body = omit(body, "temperature")
    evidence = Capability.EVIDENCE not in request.without | sample_request.without
    now = instructions(request.schema, request.from_extract, evidence, request.schema_text)
    return _replaced(body, now, instructions(request.schema, request.from_extract, evidence))


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(member, old, new) for key, member in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value
