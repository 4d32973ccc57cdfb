"""Merge the branches of a union into one node that accepts them all."""

from dataclasses import replace

from llmconf._schema.equality import key_for
from llmconf._schema.nodes import NUMBER_KINDS, Kind, Node


def merge_union(nodes: list[Node]) -> Node:
    """Return one node for a field that may be any of these. Branches of unlike kinds give `Kind.ANY`."""
    first = nodes[0]
    if len(nodes) == 1:
        return first
    nullable = any(node.nullable for node in nodes)
    merged = replace(first, types=_allowed_types(nodes), nullable=nullable, enum=(), constraints={})
    kinds = {node.kind for node in nodes}
    merged.values, merged.values_by_pattern = _merge_values(nodes), ()
    merged.others_by_pattern = ()
    if kinds == {Kind.OBJECT}:
        merged.variants = tuple(member for node in nodes for member in node.variants or [node])
        merged.children = _merge_children(nodes)
    elif kinds == {Kind.LIST}:
        merged.item = merge_union([node.item for node in nodes if node.item])
    elif kinds == {Kind.ENUM}:
        merged.enum = tuple(member for node in nodes for member in node.enum)
    elif Kind.NUMBER in kinds and kinds <= NUMBER_KINDS:
        # Pydantic writes a Decimal as a number or a string, and puts its bounds on the first.
        merged.kind = Kind.NUMBER
        merged.constraints = first.constraints
    elif len(kinds) > 1:
        merged.kind, merged.children, merged.item = Kind.ANY, {}, None
    merged.key = key_for(merged.kind, merged.match)
    return merged


def _merge_values(nodes: list[Node]) -> Node | None:
    """Return the node of the values, if every branch is a dict."""
    values = [node.values for node in nodes if node.values]
    if len(values) < len(nodes):
        return None
    return merge_union(values + [inner for node in nodes for _, inner in node.values_by_pattern])


def _allowed_types(nodes: list[Node]) -> frozenset[str]:
    if not all(node.types for node in nodes):
        # A branch with no types allows them all.
        return frozenset()
    return frozenset().union(*(node.types for node in nodes))


def _merge_children(objects: list[Node]) -> dict[str, Node]:
    versions_by_name: dict[str, list[Node]] = {}
    for node in objects:
        for name, child in node.children.items():
            versions_by_name.setdefault(name, []).append(child)
    children = {}
    for name, versions in versions_by_name.items():
        # A copy, since each variant keeps its own stricter version of the field.
        child = replace(merge_union(versions))
        child.optional = len(versions) < len(objects) or any(version.optional for version in versions)
        child.nullable |= child.optional
        children[name] = child
    return children
