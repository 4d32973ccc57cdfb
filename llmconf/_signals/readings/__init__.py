"""Compare the text with other readings of the same pages, and find the values that they give."""
