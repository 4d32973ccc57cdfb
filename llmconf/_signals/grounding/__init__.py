"""Find a value or a quote in the document's text."""
