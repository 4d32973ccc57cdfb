"""Synthetic documents for timing, as lines of the corpus. Each seed has words and amounts of its own."""

import json
import random
import re
from typing import Any

from benchmarks.corpus import Json
from llmconf._schema.paths import child_path

PAGE = 3000
"""Characters."""

_TOKEN = re.compile(r" ?[A-Za-z]{1,5}|\d{1,3}| ?[^\w\s]{1,3}|.")
_CONFUSED = str.maketrans("0158loe3", "OlSB10c8")
_SYLLABLES = [a + b + c for a in "bcdfghklmnprstvw" for b in "aeiou" for c in ("", "", "n", "r", "l", "s")]
_COMMON = ("steel", "box", "kit", "blue", "pack", "large", "set", "cable", "white", "10mm", "A4", "500ml")


def object_of(**properties: Any) -> Json:
    kinds = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": kinds, "required": list(kinds)}


_ROW = object_of(description="string", quantity="integer", unit_price="number", amount="number")
TABLE_SCHEMA = object_of(
    vendor="string",
    number="string",
    date={"type": "string", "format": "date"},
    items={"type": "array", "items": _ROW},
    total="number",
)


def _word(rng: random.Random) -> str:
    return "".join(rng.choices(_SYLLABLES, k=rng.randint(1, 3)))


def _name(rng: random.Random) -> str:
    return " ".join([_word(rng).title(), _word(rng), *rng.sample(_COMMON, rng.randint(0, 2))])


def _scanned(text: str, rng: random.Random) -> Json:
    """The text with a character misread in up to 3% of its words, and each word's confidence."""
    letters, words = list(text), []
    for word in re.finditer(r"\S+", text):
        misread = rng.random() < 0.03
        places = [at for at in range(*word.span()) if ord(text[at]) in _CONFUSED] if misread else []
        if places:
            at = rng.choice(places)
            letters[at] = text[at].translate(_CONFUSED)
        words.append([*word.span(), round(rng.uniform(0.3, 0.85) if misread else rng.uniform(0.8, 1), 2)])
    return {"text": "".join(letters), "words": words}


def _mistaken(value: Any, rng: random.Random) -> Any:
    if not isinstance(value, str):
        return round(value + rng.choice((1, 3, 10)), 2)
    return value[:-1] + rng.choice("1234") if value[-1].isdigit() else value[:-1]


def _sample(truth: Json, printed: dict[str, str], doubt: dict[str, float], rng: random.Random) -> Json:
    """One reading: a value is wrong as often as its doubt says, and 1% of the rows are left out."""
    quotes, reports = {}, {}

    def read(value: Any, source: str, path: str) -> Any:
        if isinstance(value, dict):
            return {k: read(v, child_path(source, k), child_path(path, k)) for k, v in value.items()}
        if isinstance(value, list):
            kept = [number for number in range(len(value)) if rng.random() > 0.01]
            return [read(value[n], f"{source}[{n}]", f"{path}[{i}]") for i, n in enumerate(kept)]
        quotes[path], reports[path] = printed[source], round(1 - doubt[source] * rng.random() - 0.01, 2)
        return _mistaken(value, rng) if rng.random() < doubt[source] else value

    content = json.dumps(read(truth, "", ""))
    logprobs = [[token, -round(rng.expovariate(30) ** 1.5, 5)] for token in _TOKEN.findall(content)]
    return {"content": content, "logprobs": logprobs, "quotes": quotes, "self_reports": reports}


def _line(seed: int, text: str, truth: Json, printed: dict[str, str], rng: random.Random) -> Json:
    # Most values are read alike every time, and about one in eight splits the samples.
    doubt = {path: min(0.9, rng.betavariate(0.12, 2.5)) for path in printed}
    samples = [_sample(truth, printed, doubt, rng) for _ in range(5)]
    return {"id": str(seed), **_scanned(text, rng), "samples": samples, "truth": truth}


def prose(characters: int, rng: random.Random) -> list[str]:
    """Lines of made-up words, some far more common than others, with a number in about every other line."""
    vocabulary = [_word(rng) for _ in range(8000)]
    words = rng.choices(vocabulary, [1 / rank for rank in range(1, 8001)], k=characters // 3)
    lines, size = [], 0
    while size < characters:
        number = rng.choice(("", "", f" {rng.randrange(2000)}", f" {rng.randrange(10**6) / 100:,.2f}"))
        lines.append(" ".join(words.pop() for _ in range(10)).capitalize() + number + ".")
        size += len(lines[-1]) + 1
    return lines


def table(seed: int, rows: int | None = None, pages: int = 0) -> Json:
    """An invoice of `rows`, or 50 to 70, amid `pages` of other text, with five samples and every signal."""
    rng = random.Random(seed)
    items, lines, printed = [], [], {}
    for number in range(rows or rng.randint(50, 70)):
        name, quantity, price = _name(rng), rng.randint(1, 24), rng.randint(50, 30_000) / 100
        cells = name, quantity, price, round(quantity * price, 2)
        items.append(dict(zip(_ROW["properties"], cells, strict=True)))
        shown = {k: f"{v:,.2f}" if isinstance(v, float) else str(v) for k, v in items[-1].items()}
        printed |= {f"items[{number}].{column}": cell for column, cell in shown.items()}
        lines.append("  ".join(shown.values()))
    day, month, total = rng.randint(13, 28), rng.randint(1, 12), round(sum(i["amount"] for i in items), 2)
    head = {"vendor": f"{_word(rng).title()} Supply Ltd", "number": f"INV-{rng.randrange(10**6)}"}
    truth = head | {"date": f"2024-{month:02}-{day}", "items": items, "total": total}
    printed |= head | {"date": f"{day}/{month:02}/2024", "total": f"Total due {total:,.2f}"}
    top = "{vendor}\nInvoice {number}\nDate {date}\nDescription  Qty  Price  Amount".format_map(printed)
    other = prose(pages * PAGE, rng) if pages else []
    middle = len(other) // 2
    text = "\n".join([*other[:middle], top, *lines, printed["total"], *other[middle:]])
    return _line(seed, text, truth, printed, rng)


def haystack(seed: int, characters: int = 1_000_000) -> tuple[Json, Json, set[str]]:
    """A schema, a text whose five samples give 100 names, amounts, dates and codes, and the 20 not in it."""
    rng = random.Random(seed)
    lines, kinds, data, absent = prose(characters, rng), {}, {}, set()
    for number in range(100):
        name, amount, code = _name(rng), rng.randrange(10**7, 10**8) / 100, f"PO-{rng.randrange(10**7)}"
        year, month, day = 1925 + number, rng.randint(1, 12), rng.randint(13, 28)
        kind, value, shown = [
            ("string", f"{name} Ltd", f"{name} Ltd"),
            ("number", amount, f"{amount:,.2f}"),
            ({"type": "string", "format": "date"}, f"{year}-{month:02}-{day}", f"{day}/{month:02}/{year}"),
            ("string", code, code),
        ][number % 4]
        kinds[f"f{number}"], data[f"f{number}"] = kind, value
        if number % 5:
            lines[rng.randrange(len(lines))] += f" See {shown} here."
        else:
            absent.add(f"f{number}")
    line = {"id": str(seed), "text": "\n".join(lines), "samples": [{"content": json.dumps(data)}] * 5}
    return object_of(**kinds), line, absent
