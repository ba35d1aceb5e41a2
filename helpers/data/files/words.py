"""Look up the words of a heading or a cell in `vocabulary.toml`."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path

# For each table, from a word to its key.
VOCABULARY: dict[str, dict[str, str]] = {
    topic: {word: key for key, listed in table.items() for word in listed.split()}
    for topic, table in tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8")).items()
}
_MEANING = dict.fromkeys(VOCABULARY["times"], "time") | dict.fromkeys(VOCABULARY["quantities"], "value")
_MEANING |= VOCABULARY["meanings"]


@lru_cache(64)
def words(heading: str) -> list[str]:
    """The words of "UnitID" or "durée_h", in lower case and without Latin accents."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading.replace("SoH", "soh")).casefold()
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain))


def meanings(heading: str) -> set[str]:
    """What the heading's words refer to, with "other" for a word that is not listed."""
    return {_MEANING.get(word, "other") for word in words(heading)}


def terms(text: str, *topics: str) -> set[str]:
    """The keys, in these tables of the vocabulary, that the text's words belong to."""
    return {VOCABULARY[topic][word] for topic in topics for word in words(text) if word in VOCABULARY[topic]}
