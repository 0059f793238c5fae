"""Finds what a mail asks, and whether a text says only what its sources do."""

import re

from postwicket.triage.rules import fold

MAX_READ = 20_000  # Characters.
MAX_QUESTIONS = 5
MAX_QUESTION = 400
_MARKS = ("?", "？", "؟")
# A line break ends a sentence unless the line was only wrapped: long, or going on in lower case.
_WRAPPED = re.compile(r"(?<=[^\n]{45})(?<![.!?:])\n(?=[^\W\d])|(?<![,.!?:\n])\n(?=[a-z])")
_END = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？])|\n")
_WORD = re.compile(r"[^\W_]+")
_FACT = re.compile(
    r"(?:[a-z][a-z0-9+]{1,15}://|\bwww\.)[^\s<>\"]+"  # A link,
    r"|(?<![\w.+@-])[\w.+@-]+\.[^\W\d_]{2,}\b(?:/[^\s<>\"]*)?"  # an address or a bare host,
    r"|[$€£¥₹]? ?\d+(?:[.,:]\d+)*(?: ?[%$€£¥₹])?"  # or any number, with its sign.
)
_GREETING = re.compile(r"(?i)(?:hi|hello|dear|hey)(?: [\w.'-]+){0,2}[,!.]?")
_DENIAL = re.compile(r"\b(?:no|not|never|cannot|except|without)\b|n['’]t\b")
# Words that make no claim by themselves.
_PLAIN_WORDS = frozenset(
    _WORD.findall(
        "a an the and or to of for on in at from with is are be it its we us our you your i my me "
        "this that there do does have has can s t no not please thank thanks asking question "
        "message writing reaching out best kind regards wishes sincerely hope helps hi hello"
    )
)
# Words that frame a question. "My" is none: "Where is my parcel?" is about one parcel.
_ASKING_WORDS = (_PLAIN_WORDS - {"my", "no", "not", "t"}) | frozenset(
    _WORD.findall(
        "what when where which how time times long much many take takes could would will may "
        "should tell let know like want wanted wonder wondering was am m d if whether any as by "
        "about get use need offer provide allowed available possible usual usually just quick"
    )
)
_ENDING = re.compile(r"(?<=[^\W\d]{3})(?:ing|ed|es|e|s|y)$")
_REQUEST = re.compile(
    r"\b(?:please|kindly|also|need|must|(?:could|can|would|will) you|send|call|cancel|change|add"
    r"|book|reserve|order|remove|confirm|let (?:me|us) know|still|wrong|broken|problem|urgent)"
)


def sentences(text: str) -> list[str]:
    pieces = _END.split(_WRAPPED.sub(" ", text[:MAX_READ]))
    return [" ".join(piece.split()) for piece in pieces if _WORD.search(piece)]


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def is_question(sentence: str) -> bool:
    return sentence.rstrip("!\"')”").endswith(_MARKS)


def is_courtesy(sentence: str) -> bool:
    """Short enough for a greeting, a thank-you or a name, in any language that spaces words."""
    return len(sentence) < 30 and len(sentence.split()) < 5 and not is_question(sentence)


def asked(subject: str, text: str) -> list[str]:
    """The mail's questions, or else its opening, or else its subject."""
    said = [sentence for sentence in sentences(text) if not sentence.startswith(">")]
    questions = [s for s in said if is_question(s)] or [subject] * is_question(subject)
    opening = " ".join([s for s in said if not is_courtesy(s)][:2]) or " ".join(said) or subject
    return [q[:MAX_QUESTION] for q in dict.fromkeys(questions or [opening]) if q]


def _facts(text: str) -> list[str]:
    return [fact.rstrip(".,;:!?)]*'").replace(" ", "") for fact in _FACT.findall(fold(text))]


def unsupported(text: str, sources: str) -> list[str]:
    """The links, addresses, amounts and other numbers of a text that its sources lack."""
    known = set(_facts(sources))
    return [fact for fact in dict.fromkeys(_facts(text)) if fact not in known]


def _stems(text: str, without: frozenset[str] = _PLAIN_WORDS) -> set[str]:
    return {_ENDING.sub("", word) for word in words(text) if word not in without}


def _denies(sentence: str) -> bool:
    return bool(_DENIAL.search(fold(sentence)))


def covers(source: str, question: str) -> bool:
    """Whether the source has every word that says what the question is about.

    Nearness in meaning cannot tell: "Can I bring my cat?" is very near a passage on dogs.
    """
    return _stems(question, _ASKING_WORDS) <= _stems(source, frozenset())


def wants_more(sentence: str) -> bool:
    """Whether a sentence beside the questions may be a request or a complaint."""
    return bool(_REQUEST.search(fold(sentence))) or _denies(sentence)


def keeps_to(text: str, source: str) -> bool:
    """Whether a text restates the source, and says nothing else beside a greeting.

    It compares words, so it fails many fair paraphrases. Those wait for a person.
    """
    said = sentences(text)
    if said and _GREETING.fullmatch(said[0]):
        del said[0]
    known = [(_stems(sentence), _denies(sentence)) for sentence in sentences(source)]
    claims = [(stems, _denies(sentence)) for sentence in said if (stems := _stems(sentence))]
    too_little = 2 * len(_stems(text)) < len(_stems(source))
    if unsupported(text, source) or "[" in text or too_little:
        return False
    bare_denial = any(_denies(sentence) and not _stems(sentence) for sentence in said)
    return not bare_denial and all(
        any(stems <= there and denies == denied for there, denied in known)
        for stems, denies in claims
    )
