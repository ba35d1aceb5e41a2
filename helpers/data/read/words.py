"""What the words of a heading or an event say, by `vocabulary.toml`."""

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
_MEANING |= dict.fromkeys(VOCABULARY["measures"], "measure") | VOCABULARY["meanings"]

# One row may say several of these, so they are bits. 0 says that the unit runs on.
FAILED = 1
REPLACED = 2
FITTED = 4  # a life begins at this row
DUE = 8  # "replace" may be advice or a deed
UNKNOWN = 16
REPAIRED = 32
ENDS = FAILED | REPLACED

_SAYS = VOCABULARY["events"]
_BITS = {
    "failed": FAILED,
    "replaced": REPLACED,
    "fitted": FITTED,
    "due": DUE,
    "repaired": REPAIRED,
    "running": 0,
}
_LETTERS = {"f": FAILED, "s": 0, "c": 0, "0": 0}  # failure and suspension, as life data are coded
_PHRASES = {
    "end of life": "eol",
    "worn out": "eol",
    "change out": "changeout",
    "new part": "new",
    "i o": "io",
}
_PHRASE = re.compile(rf"\b({'|'.join(_PHRASES)})\b")
_NOT_YET = re.compile(
    r"\b(to be|to replace|soon|needs?|needed|required|recommended|next|near|risk|imminent|pending|awaiting)\b"
    r"|. (due|planned|scheduled|ordered)$"
).search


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


def flag_of(text: str) -> bool | None:
    """True for 1 or "yes", False for 0 or "no", and None for anything else."""
    flag = VOCABULARY["flags"].get(" ".join(words(text.removesuffix(".0"))))
    return None if flag is None else flag == "yes"


def event_of(text: str, *, strict: bool = False) -> int:
    """The bits that the text sets. If `strict`, as for a remark, it must say nothing else."""
    phrase = " ".join(words(text))
    phrase = _PHRASE.sub(lambda found: _PHRASES[found[0]], phrase)
    in_order = [_SAYS[word] for word in phrase.split() if word in _SAYS]
    said = set(in_order) - {"filler"}
    if strict and not all(word in _SAYS for word in phrase.split()):
        return UNKNOWN
    if not said:
        return _LETTERS.get(phrase, UNKNOWN) if text else 0
    if "not" in said:  # "not failed" runs on, "not ok" is a warning, and "failed, not replaced" needs reading
        verbs = [each for each in in_order if each not in ("running", "filler")]
        return 0 if verbs[0] == "not" and (verbs[1:] or "running" not in said) else UNKNOWN
    if _NOT_YET(phrase):
        return DUE if said & {"failed", "replaced", "due"} else 0
    bits = sum(_BITS[each] for each in said)
    if bits & ENDS:
        return bits & ENDS | (REPLACED if bits & FITTED else 0)
    return bits & (DUE | REPAIRED) or (bits if len(phrase.split()) == 1 or said == {"fitted"} else 0)
