"""From what people say of an extraction to its outcomes. There is no SQL here."""
