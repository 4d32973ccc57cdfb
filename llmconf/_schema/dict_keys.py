"""Decide which key of one dict is which key of another."""

from collections.abc import Collection, Hashable, Iterable

from llmconf._schema.equality import any_key


def plain_key(key: str) -> str:
    """Return a key without its case and spacing."""
    return str(any_key(key) or "").replace(" ", "")


def key_identities(dicts: Iterable[Collection[str]]) -> dict[str, Hashable]:
    """Map each key to something that its other spellings share.

    Keys that one dict has side by side, such as "Co" and "CO", are different keys in all of them.
    """
    identities: dict[str, Hashable] = {}
    side_by_side = set()
    for keys in dicts:
        seen = set()
        for key in keys:
            identities[key] = plain = plain_key(key)
            if plain in seen:
                side_by_side.add(plain)
            seen.add(plain)
    return {key: (key,) if plain in side_by_side else plain for key, plain in identities.items()}


def pair_keys(left: Collection[str], right: Collection[str]) -> dict[str, str]:
    """Return how `right` spells each key of `left` that it has."""
    identities = key_identities([left, right])
    spellings = {identities[key]: key for key in right}
    return {key: spellings[identities[key]] for key in left if identities[key] in spellings}
