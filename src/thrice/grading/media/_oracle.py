"""The `oracle` check, which tests whether the reply states a known answer unambiguously."""

import re
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, PositiveInt, model_validator

from thrice.core import Episode, GradingContext
from thrice.grading.checks import Check, Finding, OneOrMany, normalize_text, quote_value

_MARKED_ANSWER = re.compile(
    r"<answer>([^<]*)</answer>|^\W{0,8}(?:final |最终)?(?:answer|答案)[* ]{0,4}[:：][*\s]*(.+)",
    re.IGNORECASE | re.MULTILINE,
)
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\W_]+(?:'[a-z]+)?|[\ue000-\ue002]")
_SENTENCE_END = re.compile(r"[.!?](?= |$)|[。\n]", re.MULTILINE)
_CLAUSE_END = re.compile(r"[,;:、()]| - |—|\bbut\b|而是|但")
_LIST_ITEM_END = re.compile(r"[,;:、/|。\n]|[.!?](?= |$)|\band\b|和")

# The task's terms are replaced by private-use placeholders, so that no pattern matches a word inside a term.
_ANSWER, _ENTITY, _WRONG_ANSWER = "\ue000", "\ue001", "\ue002"
_NEGATION = (
    r"\b(?:not|no|never|neither|nor|cannot|unlike|rather than|instead of|other than|except|doubt)\b|n't\b"
    r"|不是|不像|不会|不可能|不确定|并非|没有|而非|无法"
)
_AFFIRMATIVE_IDIOM = re.compile(
    r"\b(?:no|without(?: a| any)?) (?:doubt|question)\b|\bnot only\b|\bnone other than\b|毫无疑问"
)
_TRAILING_NEGATION = (
    r" (?:is|are|would be) (?:not (?:it|right|correct|the answer|shown|there)|wrong|incorrect|ruled out)"
    r"| isn't (?:it|right|correct|the answer)| ?\? ?no\b|是错|不对"
)
_DISJUNCTION = r"(?:\bor\b|/|\bvs\b|或|还是|要么)"
_UP_TO_TWO_WORDS = r"\W*(?:\w+\W+){0,2}"
_ANSWER_WITH_ALTERNATIVE = (
    rf"{_ANSWER}\W*{_DISJUNCTION}|{_DISJUNCTION}{_UP_TO_TWO_WORDS}{_ANSWER}"
    rf"|{_ANSWER}\W*(?:or|maybe|perhaps|possibly|也可能|也许)"
)
_PROSE_MARKER = re.compile(r"\b(?:the|a|an|it|is|are|was|in|on|at|of|by|to|with|from|this|that|i)\b|[\u3400-\u9fff]")
"""A function word or a Chinese character. Either distinguishes a sentence from a space-separated list."""
_NON_CANDIDATE = re.compile(r"\W*(?:in|on|at|by|with|from|which|that|near|yes|sure|well|because|i)\b|.*\w+ing\b")
_MAX_CHARS_PER_WORD = 40
_MAX_CANDIDATE_WORDS = 2
_MIN_OTHER_CANDIDATES = 2
_MIN_SPACE_SEPARATED_LIST_WORDS = 3


def _validate_term(term: str | int | float) -> str:
    if not _WORD.search(str(term)):
        raise ValueError(f"{term!r} contains no letter or digit")
    return str(term)


Term = Annotated[str | int | float, AfterValidator(_validate_term)]


class OracleCheck(Check):
    """Passes if the final reply states `answer`, and neither negates it nor presents it as one of many candidates."""

    version: ClassVar[int] = 1

    reads_snapshot = False

    answer: Term
    aliases: OneOrMany[Term] = []
    """Synonyms of `answer`."""
    entities: OneOrMany[OneOrMany[Term]] = []
    """Terms that the reply must also mention. An item may be a list of synonyms."""
    wrong: OneOrMany[Term] = []
    """Likely incorrect answers. The reply may mention them only in a negation."""
    max_words: PositiveInt = 60
    """The maximum length of the answer. If the reply has lines that start with `Answer:`, only those count."""

    @model_validator(mode="after")
    def _validate_distinct_terms(self) -> Self:
        shared_terms = set(_normalize_terms(self.wrong)) & set(_normalize_terms([self.answer, *self.aliases]))
        if shared_terms:
            raise ValueError(f"{min(shared_terms)!r} is in `wrong`, but is also the answer or one of its aliases")
        return self

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        reply = episode.answer
        marked_answers = [element_text or line_text for element_text, line_text in _MARKED_ANSWER.findall(reply)]
        stated_answer = "\n".join(marked_answers) or reply
        failure_reason = self._check_answer(stated_answer) or self._check_entities(reply)
        evidence = episode.replies[-1:]
        if failure_reason:
            return Finding(
                False, f"expected {quote_value(self.answer)}; {failure_reason}: {quote_value(stated_answer)}", evidence
            )
        return Finding(True, f"expected {quote_value(self.answer)}, and got it", evidence)

    def _check_answer(self, stated_answer: str) -> str | None:
        """Return the reason why `stated_answer` fails, or None."""
        max_chars = _MAX_CHARS_PER_WORD * self.max_words
        if len(stated_answer) > max_chars or len(_WORD.findall(stated_answer)) > self.max_words:
            return f"the reply has more than {self.max_words} words and no short `Answer:` line"
        text = self._substitute_placeholders(stated_answer)
        if _ANSWER not in text:
            return "the reply does not mention it"
        if _count_negations(text, _ANSWER):
            return "the reply negates it"
        if _is_affirmed(text, _WRONG_ANSWER) or _has_alternative(text) or _is_candidate_list(text):
            return "the reply also presents other candidates"
        return None

    def _check_entities(self, reply: str) -> str | None:
        """Return a failure reason if `reply` omits, or only negates, one of `entities`. Otherwise return None."""
        normalized_reply = _normalize_lines(reply)
        for synonyms in self.entities:
            text = _compile_term_pattern(_normalize_terms(synonyms)).sub(_ENTITY, normalized_reply)
            if not _is_affirmed(text, _ENTITY):
                return f"the reply does not mention {quote_value(synonyms[0])}"
        return None

    def _substitute_placeholders(self, text: str) -> str:
        entity_terms = [term for synonyms in self.entities for term in synonyms]
        placeholders = {
            **dict.fromkeys(_normalize_terms(entity_terms), _ENTITY),
            **dict.fromkeys(_normalize_terms(self.wrong), _WRONG_ANSWER),
            **dict.fromkeys(_normalize_terms([self.answer, *self.aliases]), _ANSWER),
        }
        pattern = _compile_term_pattern(list(placeholders))
        return pattern.sub(lambda match: placeholders[match["term"]], _normalize_lines(text))


def _normalize_terms(terms: Sequence[object]) -> list[str]:
    return [normalize_text(str(term)) for term in terms]


def _normalize_lines(text: str) -> str:
    """Normalize each line of `text`, and remove any placeholder characters that the agent wrote."""
    return "\n".join(normalize_text(line) for line in re.sub("[\ue000-\ue002]", "", text).splitlines())


def _compile_term_pattern(terms: list[str]) -> re.Pattern[str]:
    """Match `terms` as whole words, longest first: `cat` does not match `catfish`, nor `3` `13` or `3.5`."""
    alternatives = []
    for term in sorted(terms, key=len, reverse=True):
        pattern = ""
        if term[0].isascii():
            pattern += "(?<![a-z0-9])"
            if term[0].isdigit():
                pattern += "(?<![0-9][.,])"
        pattern += re.escape(term)
        if term[-1].isascii():
            pattern += "(?![a-z0-9])"
            if term[-1].isdigit():
                pattern += "(?![.,][0-9])"
        alternatives.append(pattern)
    return re.compile(f"(?P<term>{'|'.join(alternatives)})")


def _is_affirmed(text: str, placeholder: str) -> bool:
    """Return True if `placeholder` occurs in `text` more often than it is negated."""
    return text.count(placeholder) > _count_negations(text, placeholder)


def _count_negations(text: str, placeholder: str) -> int:
    """Count how often `placeholder` follows a negation in its clause, or precedes a phrase such as "is wrong"."""
    text = _AFFIRMATIVE_IDIOM.sub("", text)
    negation_count = len(re.findall(f"{placeholder}(?:{_TRAILING_NEGATION})", text))
    for sentence in _SENTENCE_END.split(text):
        for clause in _CLAUSE_END.split(sentence):
            negation = re.search(_NEGATION, clause) if placeholder in clause else None
            if negation:
                negation_count += clause.count(placeholder, negation.end())
    return negation_count


def _has_alternative(text: str) -> bool:
    """Return True if `or` joins the answer to another term, or the answer's clause is repeated with another term."""
    # A disjunction of two synonyms, such as "a cat (or kitten)", is one answer.
    text = re.sub(rf"{_ANSWER}[ ,(]*{_DISJUNCTION} ?(?:an? |the )?(?={_ANSWER})", "", text)
    if re.search(_ANSWER_WITH_ALTERNATIVE, text):
        return True
    answer_prefixes = set()
    other_clauses = []
    for sentence in _SENTENCE_END.split(text):
        for clause in map(str.strip, re.split("[,;]", sentence)):
            if clause.endswith(_ANSWER):
                answer_prefixes.add(re.sub(r"\ban $", "a ", clause.partition(_ANSWER)[0]))
            elif _ANSWER not in clause and _ENTITY not in clause:
                other_clauses.append(clause.replace(" an ", " a "))
    answer_prefixes.discard("")
    for prefix in answer_prefixes:
        for clause in other_clauses:
            is_parallel = clause.startswith(prefix) and len(_WORD.findall(clause.removeprefix(prefix))) <= 1
            if is_parallel and not re.search(_NEGATION, clause):
                return True
    return False


def _is_candidate_list(text: str) -> bool:
    """Return True if the answer is in a list with two or more short items that the task does not expect."""
    text = re.sub(r"^\d+[.)] ", "", text, flags=re.MULTILINE)
    other_candidate_count = 0
    for raw_item in _LIST_ITEM_END.split(text):
        item = re.sub(r"^[ -]*(?:an? |the )?", "", raw_item)
        if _ANSWER in item:
            if not _PROSE_MARKER.search(item) and len(re.findall(r"\w+", item)) >= _MIN_SPACE_SEPARATED_LIST_WORDS:
                return True
        elif _ENTITY not in item and _is_candidate_answer(item):
            other_candidate_count += 1
    return other_candidate_count >= _MIN_OTHER_CANDIDATES


def _is_candidate_answer(item: str) -> bool:
    """Return True if the list `item` is short enough to be an answer, and is neither a modifier nor negated."""
    if not re.search(r"\w", item) or len(_WORD.findall(item)) > _MAX_CANDIDATE_WORDS:
        return False
    return not _NON_CANDIDATE.match(item) and not re.search(_NEGATION, item)
