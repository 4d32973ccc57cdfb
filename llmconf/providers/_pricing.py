"""What replies cost, as they state it or from the price list that ships with genai-prices."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import genai_prices
from genai_prices.data_snapshot import get_snapshot

from llmconf.providers._json import dig
from llmconf.providers.api import Tokens
from llmconf.result import Usage

_CLOUDS = {"Azure": "azure", "Foundry": "azure", "Bedrock": "aws", "Vertex": "google"}
"""The price list's name for each cloud, by a word in the name of its client's class."""
_SDK_HOSTS = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}


@dataclass(frozen=True)
class Server:
    """The server behind a client. Elsewhere, the same model name means another model at another price."""

    name: str = ""
    """The cloud or the host. It is empty for the SDK's own service."""
    url: str = ""

    @classmethod
    def of(cls, client: Any, sdk: str) -> "Server":
        url = client.base_url
        class_names = " ".join(base.__name__ for base in type(client).__mro__)
        for word, cloud in _CLOUDS.items():
            if word in class_names:
                return cls(cloud, str(url))
        # The name leaves out the port, which differs between runs of one local server.
        return cls("" if url.host.endswith(_SDK_HOSTS[sdk]) else url.host, str(url))

    @property
    def is_third_party(self) -> bool:
        """Whether it is neither the SDK's own service nor a cloud that the SDK has a client for."""
        return bool(self.name) and self.name not in _CLOUDS.values()

    @property
    def takes_only_max_tokens(self) -> bool:
        """Mistral refuses `max_completion_tokens`, and DeepSeek ignores it."""
        return self.is_at("mistral.ai", "deepseek.com")

    def is_at(self, *domains: str) -> bool:
        """Return whether its host is in one of these domains."""
        return any(f".{self.name}".endswith(f".{domain}") for domain in domains)


class _Listing(NamedTuple):
    """One of the two ways to look a provider up in the price list."""

    provider_id: str | None = None
    provider_api_url: str | None = None


def load_prices() -> None:
    """Load the price list now. It is slow to load, and would hold up the first reply and its event loop."""
    get_snapshot()


def stated_cost(usage: Any) -> float | None:
    """Return the US dollars that a reply's `usage` says it cost, as OpenRouter's does, or None."""
    cost = _dollars(dig(usage, "cost"))
    if cost is None or not dig(usage, "is_byok"):
        return cost
    # With the caller's own key for the provider, `cost` is only OpenRouter's fee.
    upstream = _dollars(dig(usage, "cost_details", "upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < math.inf else None


def price(
    tokens: Tokens, model: str, sdk: str, server: Server, context: Mapping[str, str] | None = None
) -> float | None:
    """Return the US dollars for one reply, or None if the model is not on the list.

    `context` picks a rate, such as {"processing": "batch"} or {"service_tier": "flex"}.
    """
    listing = _find_listing(model, sdk, server)
    if listing is None:
        return None
    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read or None,
        cache_write_tokens=tokens.cache_write or None,
        cache_write_1h_tokens=tokens.cache_write_1h or None,
    )
    try:
        calculation = genai_prices.calc_price(usage, model, price_context=context, **listing._asdict())
    except (LookupError, ValueError):
        return None
    return float(calculation.total_price)


@lru_cache(maxsize=256)
def _find_listing(model: str, sdk: str, server: Server) -> _Listing | None:
    """This is cached because the whole list is searched for a model that it lacks."""
    listings = [_Listing(provider_api_url=server.url)] if server.name else []
    # A host that is not on the list is taken for a proxy in front of the SDK's own service.
    listings.append(_Listing(provider_id=server.name if server.name in _CLOUDS.values() else sdk))
    for listing in listings:
        with suppress(LookupError):
            get_snapshot().find_provider_model(model, None, listing.provider_id, listing.provider_api_url)
            return listing
    return None


def total_usage(usages: Sequence[Usage]) -> Usage:
    """Add up usages. The cost is None if any of theirs is."""
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return Usage(
        requests=sum(usage.requests for usage in usages),
        input_tokens=sum(usage.input_tokens for usage in usages),
        cached_tokens=sum(usage.cached_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost=sum(costs) if len(costs) == len(usages) else None,
    )
