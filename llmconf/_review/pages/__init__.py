"""The page images that a reviewer sees, with the places of their words."""
