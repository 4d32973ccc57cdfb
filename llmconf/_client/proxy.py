"""Stand in for an SDK's client: take over `create`, `parse` and `stream`, and forward everything else."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llmconf.providers import Api

SdkMethod = Callable[..., Any]
Replace = Callable[[Api, str, SdkMethod], SdkMethod]
"""Takes an API, a method's name and the SDK's own method, and returns what to call instead."""

_REPLACED_METHODS = ("create", "parse", "stream")


@dataclass(eq=False, repr=False)
class ResourceProxy:
    """Stands in for `client.chat`, `client.chat.completions` and the like."""

    _resource: Any
    _path: tuple[str, ...]
    """The attributes that lead from the client to the resource."""
    _apis: Sequence[Api]
    _replace: Replace

    def __getattr__(self, name: str) -> Any:
        # While it is being copied it has no attributes yet, and looking for them here would never end.
        if name in ("_resource", "_path", "_apis", "_replace"):
            raise AttributeError(name)
        attribute = getattr(self._resource, name)
        for api in self._apis:
            if self._path == api.resource and name in _REPLACED_METHODS:
                return self._replace(api, name, attribute)
        return proxy_if_on_path(self, attribute, (*self._path, name), self._apis, self._replace)


def proxy_if_on_path(
    parent: object, attribute: Any, path: tuple[str, ...], apis: Sequence[Api], replace: Replace
) -> Any:
    """Return a proxy for an attribute that leads to one of the APIs, and any other attribute as it is."""
    if not any(api.resource[: len(path)] == path for api in apis):
        return attribute
    # The parent keeps the proxy, so the next look-up finds it at once.
    return parent.__dict__.setdefault(path[-1], ResourceProxy(attribute, path, apis, replace))
