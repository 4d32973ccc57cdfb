"""Field paths, types and the one definition of "equal"."""

from llmconf._schema.compiled import Schema, compile_schema
from llmconf._schema.keywords import without_keywords
from llmconf._schema.markers import Match, Rule
from llmconf._schema.nodes import Kind, Node

__all__ = ["Kind", "Match", "Node", "Rule", "Schema", "compile_schema", "without_keywords"]
