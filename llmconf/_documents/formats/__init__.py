"""One module for each OCR format, found by being here. `llmconf._documents.files.Format` lists its parts."""
