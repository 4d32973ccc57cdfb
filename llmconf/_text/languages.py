"""Guess a document's languages from a few common words, to load only the word lists that it needs."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import filterfalse

from llmconf._text.normalize import without_accents
from llmconf._text.patterns import lazy_pattern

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
_WORD_SETS = {
    language: frozenset(without_accents(words).split()) for language, words in _COMMON_WORDS.items()
}
_ANY_COMMON_WORD = frozenset[str]().union(*_WORD_SETS.values())
_IN_ANY_NUMBER = lazy_pattern("|".join(_IN_A_NUMBER.values()))
_SHORTEST_IN_A_NUMBER = 4
_SHORT_WORD = 3
"""OCR's noise is full of words this short, so that one or two of them in a long text show nothing."""
_MANY_WORDS, _SHORT_WORDS_NEEDED = 40, 3
_MAX_LANGUAGES = 2

WORD = lazy_pattern(r"[^\W\d_]+(?:[\u0300-\u036f\u064b-\u0652\u0900-\u0963]+[^\W\d_]*)*")
"""A word, with the vowel signs and accents that are not letters themselves."""
_WITHOUT_ASCII_MARKS = bytes(code if code > 127 or chr(code).isalpha() else ord(" ") for code in range(256))


def distinct_words(text: str) -> set[str]:
    """Return the words of a text, in lower case."""
    # Splitting bytes is much faster than a pattern, which only the words that are not ASCII need.
    encoded = text.replace("İ", "i").lower().encode(errors="replace")
    words = set(encoded.translate(_WITHOUT_ASCII_MARKS).decode().split())
    others = set(filterfalse(str.isascii, words))
    return (words - others).union(WORD.findall(" ".join(others)))


def other_languages(words: Collection[str]) -> dict[str, int]:
    """Return the likeliest languages besides English, each with how many of the words point to it.

    >>> other_languages(["die", "frist", "beträgt", "drei", "wochen"])
    {'de': 3}
    """
    counts: dict[str, int] = {}
    clear = set()
    for word in filter(_languages_of, words):
        for language in _languages_of(word):
            counts[language] = counts.get(language, 0) + 1
            if len(words) < _MANY_WORDS or not _may_be_noise(word) or counts[language] >= _SHORT_WORDS_NEEDED:
                clear.add(language)
    likeliest = sorted(clear, key=lambda language: (-counts[language], language))
    return {language: counts[language] for language in likeliest[:_MAX_LANGUAGES]}


def _may_be_noise(word: str) -> bool:
    return len(word) <= _SHORT_WORD and word.isascii()


@lru_cache(maxsize=65536)
def _languages_of(word: str) -> tuple[str, ...]:
    word = without_accents(word)
    is_number = len(word) >= _SHORTEST_IN_A_NUMBER and _IN_ANY_NUMBER.search(word)
    if not (is_number or word in _ANY_COMMON_WORD):
        return ()
    return tuple(
        language
        for language, common in _WORD_SETS.items()
        if word in common or (language in _IN_A_NUMBER and re.search(_IN_A_NUMBER[language], word))
    )
