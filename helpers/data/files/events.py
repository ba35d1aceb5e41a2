"""What a word in an event column says happened."""

import re

from helpers.data.words import index_words, terms, words

# One row may say several of these, so they are bits. 0 says that the unit runs on.
FAILED = 1
REPLACED = 2
FITTED = 4  # a life begins at this row
DUE = 8  # "replace" may be advice or a deed
UNKNOWN = 16
ENDS = FAILED | REPLACED

_SAYS = index_words(
    {
        "failed": """failed fail fails failure failures broken broke breakdown dead died death burst ruptured
            rupture seized fractured leak leaked leaking corrective unplanned unscheduled eol kaputt defekt
            ausfall ausgefallen gebrochen bruch panne defaillance defaillant casse hs falla fallo fallado
            fallido averia averiado roto falha falhou quebrado avaria guasto rotto defect kapot gefaald
            haveri trasig awaria uszkodzony отказ 故障 失效 고장""",
        "replaced": """replaced replacement renewed renewal changed changeout swapped exchanged removed
            removal retired scrapped overhauled ersetzt getauscht ausgetauscht austausch tausch gewechselt
            wechsel erneuert ausgebaut remplace remplacee remplacement reemplazado reemplazada reemplazo
            sustituido sustituida sustitucion cambiado cambiada cambio substituido substituida substituicao
            trocado trocada troca sostituito sostituita sostituzione vervangen vervanging bytt utbytt
            wymieniony wymiana замена заменен 更换 已更换 交換 교체""",
        "fitted": """new installed install installation fitted commissioned neu eingebaut einbau neuf neuve
            nuevo nueva instalado novo nuovo nieuw""",
        "due": """replace renew change swap pm preventive preventative reject rejected condemned nok
            tauschen ersetzen remplacer reemplazar cambiar trocar""",
        "running": """ok okay running run runs service active operating operational working alive good fine
            normal healthy pass passed censored suspended suspension survived ongoing current inspected
            inspection measured reading routine checked monitor watch warning alarm alert fair poor worn
            skipped lauft betrieb gut io aktiv marche bon servicio activo operando funcionando bueno
            operacao servico ativo servizio attivo bedrijf drift работает 正常 运行""",
        "filler": "out part unit is was has been after due to at on of and last planned mode cause type flag",
        "not": "no not non never without nicht kein ohne pas sans sin nao sem niet geen",
    }
)
_BITS = {"failed": FAILED, "replaced": REPLACED, "fitted": FITTED, "due": DUE, "running": 0}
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
_YES = {"1", "true", "yes", "y", "x", "ja", "j", "oui", "si", "sim", "wahr", "vrai", "да"}
_NO = {"0", "false", "no", "n", "nein", "non", "nao", "falsch", "faux", "нет"}


def flag_of(text: str) -> bool | None:
    """True for 1 or "yes", False for 0 or "no", and None for anything else."""
    word = " ".join(words(text.removesuffix(".0")))
    return True if word in _YES else False if word in _NO else None


def event_of(text: str, *, strict: bool = False) -> int:
    """The bits that the text sets. If `strict`, as for a remark, it must say nothing else."""
    phrase = " ".join(words(text))
    phrase = _PHRASE.sub(lambda found: _PHRASES[found[0]], phrase)
    said = terms(phrase, _SAYS) - {"filler"}
    if strict and not all(word in _SAYS for word in phrase.split()):
        return UNKNOWN
    if not said:
        return _LETTERS.get(phrase, UNKNOWN) if text else 0
    if "not" in said:  # "not failed" runs on, "not ok" is a warning, and "failed, not replaced" needs reading
        return 0 if len(said) == 1 or _denies_end(phrase) else UNKNOWN
    if _NOT_YET(phrase):
        return DUE if said & {"failed", "replaced", "due"} else 0
    bits = sum(_BITS[each] for each in said)
    if bits & ENDS:
        return bits & ENDS | (REPLACED if bits & FITTED else 0)
    return DUE if bits & DUE else bits if len(phrase.split()) == 1 or said == {"fitted"} else 0


def _denies_end(phrase: str) -> bool:
    said = [_SAYS[word] for word in phrase.split() if word in _SAYS]
    before = said[: said.index("not")]
    return not {"failed", "replaced"} & set(before) and "ok" not in phrase.split()[-1:]
