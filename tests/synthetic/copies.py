"""Ways in which a document comes back with another text."""

import random
import string

_LOOKALIKES = dict(zip("0O1lI5S8B3e6", "O0l1lS5B88c5", strict=True))


def rescan(text: str, rate: float, draw: random.Random) -> str:
    """Misread this share of the characters: as a lookalike, as any letter, as nothing, or with a space."""
    characters = list(text)
    for position, character in enumerate(text):
        if character.isalnum() and draw.random() < rate:
            letter = draw.choice(string.ascii_lowercase)
            lookalike = _LOOKALIKES.get(character, letter)
            characters[position] = draw.choice([lookalike, lookalike, letter, "", f"{character} "])
    return "".join(characters)


def stamped(text: str, draw: random.Random) -> str:
    stamp = f"RECEIVED 2026-{draw.randint(1, 12):02}-{draw.randint(1, 28):02} No. {draw.randrange(10**5)}"
    return draw.choice([f"{stamp}\n{text}", f"{text}\n{stamp}"])
