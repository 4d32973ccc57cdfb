"""Check that a class's promise still holds on its newest documents."""
