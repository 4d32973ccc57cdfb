"""Field paths, types and the one definition of "equal"."""

from llmconf._schema.compiled import Schema, compile_schema, without_keywords
from llmconf._schema.markers import Match, Rule
from llmconf._schema.nodes import Node

__all__ = ["Match", "Node", "Rule", "Schema", "compile_schema", "without_keywords"]
