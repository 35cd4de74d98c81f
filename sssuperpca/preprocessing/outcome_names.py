"""Recognise the names of survival endpoints, from the words that they consist of."""

import re
from collections.abc import Sequence
from functools import lru_cache


def _parse_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


# An endpoint, also beside one unknown word: "surv2yr", "cardiac_death".
ENDPOINT_WORDS = _parse_words(
    "survival surv survived survive survives survivor survivors srv death deaths dead died dth "
    "deceased alive mortality censor censored censoring censorship cens cnsr followup followed "
    "fup lastcontact lastvisit lastseen lastknown lastnews recurrence recurrences recurred recur "
    "relapse relapses relapsed progression progressed recidive recurence"
)
# An endpoint alone, or with a marker beside one unknown word: "TTP", "DFS_status_irecist".
ABBREVIATIONS = _parse_words(
    "os pfs dfs rfs efs dss css mfs ffs pps dmfs lrfs lrrfs rrfs drfs ddfs idfs bcss pcss bcfs "
    "brfs bpfs rpfs lpfs dpfs lffs dffs crfs grfs lfs pfi dfi rfi dmfi drfi bcfi ttp ttr ttf ttd "
    "tte ttm ttnt ttdm ttlr ffp ffdm fflr fflf lrr lrc lrf nrm trm fu cod"
)
# An endpoint only with a marker, since the word also describes the baseline: "DM_status".
CONDITION_WORDS = _parse_words(
    "metastasis metastases mets metastatic dm lr rr lf df lc bcr rec prog recurrent failure "
    "control disease local regional locoregional distant remission progress"
)
# Endpoints if they name a two-level column.
INDICATOR_NAMES = _parse_words("dod dwd awd ned lr lf")
# The same if the column is strongly associated with the event: "DM" is also diabetes mellitus.
AMBIGUOUS_INDICATOR_NAMES = CONDITION_WORDS - INDICATOR_NAMES - {"disease", "control"}
# An endpoint only if every other word is neutral: "event_time", but not "time_to_peak".
GENERIC_WORDS = _parse_words("time times status event events outcome endpoint")
MARKER_WORDS = GENERIC_WORDS | _parse_words(
    "day days week weeks month months mo mos mths year years yr yrs date free interval duration "
    "flag indicator ind stat cr"
)
NEUTRAL_WORDS = MARKER_WORDS | _parse_words(
    "to of in at is has had any the or and from since until till by for within after last first "
    "length overall specific cause all log binary bin label code coded recode cdr "
    "observed obs occurred patient patients person tumor tumour cancer neoplasm current final "
    "clinical vital life living censoring competing yes no one two three five ten"
)
# Time units, and the prefixes of "t.rfs" and "e.rfs". Not neutral: "T_status" is the stage.
LETTER_WORDS = _parse_words("d m y t e")
# Known words that do not make a generic word an endpoint: "treatment_time" passes.
CONTEXT_WORDS = _parse_words(
    "diagnosis dx diag surgery treatment therapy rt initial start end total type site "
    "location related other biochemical nodal node bone brain lung liver breast prostate second "
    "primary early late long short term lost loss with without evidence age imputed calculated "
    "reason class classification group category seer"
)
# Words of baseline variables, predictions and molecular features: "recurrence_score".
EXEMPTING_WORDS = _parse_words(
    "baseline prior previous pre history hx family father mother presentation predicted expected "
    "score risk signature nomogram cell cells programmed ligand receptor box domain kinase protein "
    "gene pathway hallmark kegg reactome gobp up dn space rna mrna expr expression mut mutation "
    "cnv cna methylation heart renal kidney respiratory"
)
JOINED_PHRASES = re.compile(r"\b(follow) (up)\b|\b(last) (contact|visit|seen|known|news)\b")
# An endpoint whatever the other words are.
ENDPOINT_PHRASES = re.compile(
    r"\b(?:vital stat(?:us)?|(?:cause|date|time|day|year)s? (?:of|to) (?:death|lastcontact)"
    r"|(?:overall|free|specific) survival|survival (?:time|status|months|days|years)"
    r"|new (?:tumou?r|neoplasm) event|last followup|(?:distant|local|regional|locoregional) failure"
    r"|(?:treatment|therapy) outcome|cod to site|(?:time|days|months) to next (?:treatment|therapy)"
    r"|(?:os|pfs|dfs|rfs|dss) (?:months|days|years|time|status|event)|^event type$"
    r"|(?:time|days|months) to (?:recurrence|relapse|progression|mets?|metastas[ie]s|first event)"
    r"|(?:local|regional|locoregional) control)\b|^(?:distant (?:mets|metastas[ie]s)|locoregional)$"
)
PREDICTOR_PHRASES = re.compile(r"^(?:dead time|or time|rr interval)$|\bat (?:dx|diag)")
# Abbreviated names from R's survival data sets and their relatives.
ENDPOINT_NAMES = _parse_words(
    "stime rtime dtime ptime etime ftime fstat fstatus pstat etype tstop edrel lenfol cause vital"
)
LANDMARK_ABBREVIATION = re.compile(r"(?i)(?:os|pfs|dfs|rfs|efs)(?:[1-6]|10|12|18|24|36|48|60)")
SYMBOL_WITH_DIGITS = re.compile(r"(?:[A-Za-z]{2,4}\d+[A-Za-z]?|TTF\W\d)(?:[\W_]+\d+\)?)?")
FLUOROURACIL = re.compile(r"(?i)(?<!\d)5[\W_]?fu(?![a-z])")
LANDMARK_SUFFIX = re.compile(r"(?i)(?:os|fs|ss)\d+[dmy]$")

KEY_WORDS = ENDPOINT_WORDS | ABBREVIATIONS | CONDITION_WORDS | GENERIC_WORDS
KNOWN_WORDS = KEY_WORDS | NEUTRAL_WORDS | LETTER_WORDS | CONTEXT_WORDS
TRIGGER_WORDS = KEY_WORDS | ENDPOINT_NAMES | {"follow", "last", "next", "vital"}
COMPOUND_PARTS = frozenset(word for word in KNOWN_WORDS | {"new", "next"} if len(word) > 1)
FIRST_PARTS = COMPOUND_PARTS - {"to", "of", "in", "at", "or", "no", "by", "cr", "mo"}
FIRST_PART_PREFIXES = frozenset(word[:3] for word in FIRST_PARTS)
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# "OStime" splits as "OS", "time" here, and as "O", "Stime" by WORD.
ACRONYM_WORD = re.compile(r"[A-Z]{2,}|[A-Z]?[a-z]+|[A-Z]")
LETTERS_ONLY = bytes(code if bytes([code]).isalpha() else ord(" ") for code in range(256))
MAX_COMPOUND_LENGTH = 60


def is_outcome_name(name: object) -> bool:
    """Return whether a column name is that of a survival endpoint.

    The name alone cannot distinguish the endpoint `EFS` from the gene: the result is True.
    `find_target_leakage` also considers the values and the adjacent columns.

    Parameters
    ----------
    name : object
        A column name. Only a string can be an outcome name.

    Returns
    -------
    bool
    """
    if not isinstance(name, str) or FLUOROURACIL.search(name):
        return False
    for pattern in (WORD, ACRONYM_WORD):
        words = [part for word in pattern.findall(name) for part in _split_compound(word.lower())]
        if _is_endpoint(words):
            is_symbol = words[0] in ABBREVIATIONS and SYMBOL_WITH_DIGITS.fullmatch(name)
            return not is_symbol or bool(
                LANDMARK_ABBREVIATION.fullmatch(name) or LANDMARK_SUFFIX.search(name)
            )
    return False


def is_bare_abbreviation(name: str) -> bool:
    """Return whether an outcome name is one abbreviation, and so may be a gene symbol."""
    words = WORD.findall(name)
    return len(words) == 1 and words[0].lower() in ABBREVIATIONS


def find_outcome_names(names: Sequence[object]) -> list[int]:
    """Return the indices of the outcome names. Each distinct word is examined only once."""
    strings = [name for name in names if isinstance(name, str)]
    chunks = set(" ".join(strings).encode("ascii", "replace").translate(LETTERS_ONLY).split())
    triggers = [chunk for chunk in map(bytes.decode, chunks) if _has_trigger_word(chunk)]
    if not triggers:
        return []
    search = re.compile("|".join(triggers)).search
    return [
        index
        for index, name in enumerate(names)
        if isinstance(name, str) and search(name) and is_outcome_name(name)
    ]


def _has_trigger_word(letters: str) -> bool:
    is_one_word = letters.isupper() or letters[1:].islower()
    words = [letters] if is_one_word else WORD.findall(letters) + ACRONYM_WORD.findall(letters)
    for word in words:
        lowercase = word.lower()
        may_be_known = lowercase[:3] in FIRST_PART_PREFIXES or lowercase[:2] in FIRST_PARTS
        if lowercase in TRIGGER_WORDS or (
            may_be_known and not TRIGGER_WORDS.isdisjoint(_split_compound(lowercase))
        ):
            return True
    return False


def _split_compound(word: str) -> tuple[str, ...]:
    """Split "fustat" into "fu" and "stat". A word with any unknown part is returned unsplit."""
    if len(word) <= MAX_COMPOUND_LENGTH and word not in ENDPOINT_NAMES:
        parts = _find_parts(word)
        if parts and parts[0] in FIRST_PARTS:
            return parts
    return (word,)


@lru_cache(maxsize=4096)
def _find_parts(word: str) -> tuple[str, ...]:
    if word in COMPOUND_PARTS:
        return (word,)
    for length in range(len(word) - 2, 1, -1):
        if word[:length] in COMPOUND_PARTS and (remainder := _find_parts(word[length:])):
            return (word[:length], *remainder)
    return ()


def _is_endpoint(parts: list[str]) -> bool:
    phrase = JOINED_PHRASES.sub(lambda match: match[0].replace(" ", ""), " ".join(parts))
    words = set(phrase.split())
    if words & EXEMPTING_WORDS:
        return False
    if phrase in ENDPOINT_NAMES or ENDPOINT_PHRASES.search(phrase):
        return True
    if PREDICTOR_PHRASES.search(phrase):
        return False
    unknown_count = len(words - KNOWN_WORDS)
    has_marker = bool(words & MARKER_WORDS)
    if words & ENDPOINT_WORDS:
        return unknown_count <= 1 + has_marker
    if words & ABBREVIATIONS:
        return unknown_count <= int(has_marker) and (has_marker or not words & CONTEXT_WORDS)
    if words & CONDITION_WORDS:
        # "disease_duration" describes the baseline.
        return has_marker and not unknown_count and "duration" not in words
    units = {"d", "m", "y"} if words & {"time", "event"} else set()
    return bool(words & GENERIC_WORDS) and words - units <= NEUTRAL_WORDS
