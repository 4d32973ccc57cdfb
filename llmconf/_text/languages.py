"""Guess a document's languages from a few common words, to load only the word lists that it needs."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import filterfalse

from llmconf._text.normalize import without_accents

# Words that are common in contracts, invoices and cheques, and that are not English. Without accents.
_COMMON_WORDS = {
    "de": "der das und ist mit von fur wird betragt betrag worten summe jahre jahren monate monaten"
    " tage tagen wochen rechnung frist",
    "fr": "le les des est sont du une aux dans somme montant ans annees mois jours semaines"
    " facture duree delai",
    "es": "el los las del por que es una suma importe cantidad pesos anos meses dias semanas plazo factura",
    "pt": "os da das dos nao uma com pelo valor quantia reais anos meses dias semanas prazo fatura extenso",
    "it": "il gli della di che sono una somma importo anni mesi giorni settimane durata fattura"
    " entro lettere",
    "nl": "het een voor wordt zijn bedrag bedraagt zegge jaar jaren maanden dagen weken factuur binnen",
    "sv": "och att ar av inom belopp kronor manader dagar veckor",
    "da": "og af inden kroner maneder dage uger",
    "pl": "jest sie oraz wynosi słownie kwota złotych złote lata miesiecy miesiace dni groszy",
    "cs": "jsou slovy castka korun roky mesicu mesice dnu",
    "ru": "на по или составляет сумма прописью рублеи рубля года лет месяцев месяца днеи срок течение",
    "uk": "та або становить сума прописом гривень гривні роки років місяців днів",
    "tr": "ve ile icin yalniz tutar lirasi yil gun kurus suresi",
    "id": "yang dengan untuk adalah terbilang rupiah tahun bulan hari jumlah",
    "vi": "bang chu đong ngay thang tien cua",
    "ar": "في من على فقط مبلغ ريال درهم دينار جنيه سنوات يوما",
    "he": "של על את היא הוא סך שקלים חודשים ימים שנים תקופת",
    "hi": "और के की है रुपये मात्र वर्ष दिन",
}
# A cheque may have no word but its amount.
_IN_A_NUMBER = {
    "de": "hundert|tausend",
    "fr": "^(?:mille|cents|vingts?|trente|quarante|cinquante|soixante)$",
    "es": "cient[oa]s$|^(?:quinientos|veinte|treinta|cuarenta|cincuenta)$",
    "pt": "[zch]entos$",
    "it": ".cento|^(?:due|tre|quattro|cinque|sei|sette|otto|nove|dieci)mila",
    "nl": "honderd|duizend",
    "sv": "hundra|tusen",
    "pl": "^tysi",
    "ru": "^тысяч",
    "id": "^(?:se)?(?:ratus|ribu)$",
}
_PATTERNS = {
    language: re.compile(
        "|".join([f"^(?:{without_accents(words).replace(' ', '|')})$", _IN_A_NUMBER.get(language, "(?!)")])
    )
    for language, words in _COMMON_WORDS.items()
}
_ANY_LANGUAGE = re.compile("|".join(pattern.pattern for pattern in _PATTERNS.values()))
_MAX_LANGUAGES = 2

WORD = re.compile(r"[^\W\d_]+(?:[\u0300-\u036f\u064b-\u0652\u0900-\u0963]+[^\W\d_]*)*")
"""A word, with the vowel signs and accents that are not letters themselves."""
_WITHOUT_ASCII_MARKS = bytes(code if code > 127 or chr(code).isalpha() else ord(" ") for code in range(256))


def distinct_words(text: str) -> set[str]:
    """Return the words of a text, in lower case."""
    # Splitting bytes is much faster than a pattern, which only the words that are not ASCII need.
    encoded = text.replace("İ", "i").lower().encode(errors="replace")
    words = set(encoded.translate(_WITHOUT_ASCII_MARKS).decode().split())
    others = set(filterfalse(str.isascii, words))
    return (words - others).union(WORD.findall(" ".join(others)))


def other_languages(words: Iterable[str]) -> dict[str, int]:
    """Return the likeliest languages besides English, each with how many of the words point to it.

    >>> other_languages(["die", "frist", "beträgt", "drei", "wochen"])
    {'de': 3}
    """
    counts = Counter(
        language for languages in filter(None, map(_languages_of, words)) for language in languages
    )
    return dict(counts.most_common(_MAX_LANGUAGES))


@lru_cache(maxsize=65536)
def _languages_of(word: str) -> tuple[str, ...]:
    word = without_accents(word)
    if not _ANY_LANGUAGE.search(word):
        return ()
    return tuple(language for language, pattern in _PATTERNS.items() if pattern.search(word))
