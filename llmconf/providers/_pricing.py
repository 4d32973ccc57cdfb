"""What replies cost, from the price list that ships with genai-prices."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import genai_prices
from genai_prices.data_snapshot import get_snapshot

from llmconf.providers.api import Tokens
from llmconf.result import Usage

_CLOUDS = {"Azure": "azure", "Foundry": "azure", "Bedrock": "aws", "Vertex": "google"}
_OWN_HOSTS = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}


@dataclass(frozen=True)
class Server:
    """Who answers: the same model name means another model, at another price, elsewhere."""

    name: str = ""
    """Empty for the SDK's own service, else the cloud or the host."""
    url: str = ""

    @classmethod
    def of(cls, client: object, sdk: str) -> "Server":
        url = client.base_url  # type: ignore[attr-defined]
        kinds = " ".join(kind.__name__ for kind in type(client).__mro__)
        cloud = next((cloud for word, cloud in _CLOUDS.items() if word in kinds), None)
        # Without the port, which differs between runs of one local server.
        return cls(cloud or ("" if url.host.endswith(_OWN_HOSTS[sdk]) else url.host), str(url))


def load_prices() -> None:
    """The list is slow to load, and would hold up the first reply, and with it an event loop."""
    get_snapshot()


def price(
    tokens: Tokens, model: str, sdk: str, server: Server, context: Mapping[str, str] | None = None
) -> float | None:
    """US dollars for one reply, or None if the model is not on the list.

    `context` picks a rate, such as {"processing": "batch"} or {"service_tier": "flex"}.
    """
    if not (seller := _seller(model, sdk, server)):
        return None
    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read or None,
        cache_write_tokens=tokens.cache_write or None,
        cache_write_1h_tokens=tokens.cache_write_1h or None,
    )
    try:
        return float(genai_prices.calc_price(usage, model, price_context=context, **seller).total_price)  # type: ignore[call-overload]
    except (LookupError, ValueError):
        return None


@lru_cache(maxsize=256)
def _seller(model: str, sdk: str, server: Server) -> dict[str, str] | None:
    """Cached, since the list is searched whole for a model that it lacks."""
    # A host that is not on the list is taken for a proxy in front of the SDK's own service.
    own = {"provider_id": server.name if server.name in _CLOUDS.values() else sdk}
    for seller in ({"provider_api_url": server.url}, own) if server.name else (own,):
        with suppress(LookupError):
            get_snapshot().find_provider_model(
                model, None, seller.get("provider_id"), seller.get("provider_api_url")
            )
            return seller
    return None


def total(usages: Iterable[Usage]) -> Usage:
    each = list(usages)
    costs = [usage.cost for usage in each if usage.cost is not None]
    return Usage(
        sum(usage.requests for usage in each),
        sum(usage.input_tokens for usage in each),
        sum(usage.cached_tokens for usage in each),
        sum(usage.output_tokens for usage in each),
        sum(costs) if len(costs) == len(each) else None,
    )
