"""Read HTML, Markdown and LaTeX, as OCR engines write them, into the text that a person would see."""
