"""Extracts numbers from English and Chinese text."""

import re
from dataclasses import dataclass
from functools import cache

from thrice.grading.checks._text import normalize_typography

_SCALE_FACTORS = {
    "k": 1e3,
    "thousand": 1e3,
    "million": 1e6,
    "billion": 1e9,
    "bn": 1e9,
    "千": 1e3,
    "万": 1e4,
    "百万": 1e6,
    "千万": 1e7,
    "亿": 1e8,
    "万亿": 1e12,
}
_ENGLISH_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_ENGLISH_NUMBERS = {word: value for value, word in enumerate(_ENGLISH_NUMBER_WORDS.split())}
_CHINESE_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "两": 2, "〇": 0}
_CHINESE_DIGIT_CLASS = "".join(_CHINESE_DIGITS)
_CHINESE_UNITS = {"十": 10, "百": 100, "千": 1000}
_MONTH_PATTERN = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b"
)

# Every repetition is bounded or consumes the text that it scans, so the search takes linear time.
# The group `ignored` matches dates, times, ordinals and list markers, so that they are not read as quantities.
_TOKEN_PATTERN = rf"""
    (?P<ignored>
        \d{{4}}[-/.]\d\d?[-/.]\d\d?(?:T[\d:.+Z-]{{2,24}})? | \d\d?/\d\d?/\d{{2,4}} | \d\d?:\d\d(?::\d\d)?
      | \d{{4}}\ ?年(?=\ ?\d\d?\ ?月) | \d\d?\ ?月(?:\ ?\d\d?\ ?[日号])? | \d{{1,9}}(?:st|nd|rd|th)\b | \#\d+
      | {_MONTH_PATTERN}\ \d\d?(?:st|nd|rd|th)?(?![\d%]|[.,]\d)(?:,?\ 20\d\d\b)?
      | \d\d?\ {_MONTH_PATTERN}(?:,?\ 20\d\d\b)? | {_MONTH_PATTERN}\ 20\d\d\b
      | ^[ ]{{0,8}}\d\d?[.)][ ](?=\S) | 第[\d{_CHINESE_DIGIT_CLASS}十百]+
    )
  | (?P<minus>(?<![\w)%])-|(?<=[\u4e00-\u9fff])-|负)?(?:[$€£¥￥]|usd|eur|gbp|cny|rmb)?
    (?:
        (?P<european>\d{{1,3}}(?:\.\d{{3}}){{1,6}},\d\d?(?!\d))
      | (?P<digits>(?:\d{{1,3}}(?:[,'_]\d{{3}}){{1,6}}(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)(?P<exponent>e[-+]?\d\d?\b)?
    )
    (?:\ ?(?P<scale>万亿|百万|千万|千(?![克米瓦卡])|[万亿]|(?:k|thousand|million|billion|bn)\b))?
    (?P<percent>\ ?(?:%|percent\b))?
  | (?P<word>[a-z]+(?:[-_]?\d[a-z\d]*(?:[-_.]\d+)*)?)(?P<idiom>\ of\b|-[a-z]+)?
  | (?P<chinese>[{_CHINESE_DIGIT_CLASS}十][{_CHINESE_DIGIT_CLASS}十百千万亿]*)
    (?P<measure_word>[个件笔元人天次台张条位份项封名场块])?
"""
_LIST_SEPARATOR = re.compile(
    r"[\s,;/、*`-]*(?P<conjunction>or|and|maybe|perhaps|或者|或|还是|和)?[\s*`]*", re.IGNORECASE
)
_ALTERNATIVE_CONJUNCTIONS = {"or", "maybe", "perhaps", "或者", "或", "还是"}
_MAX_SEPARATOR_CHARS = 19
_MIN_CANDIDATE_LIST_LENGTH = 3
_MAX_CHINESE_NUMERAL_CHARS = 29
_RELATIVE_EPSILON = 1e-12


@dataclass(frozen=True)
class Quantity:
    """A number and its span in a text."""

    value: float
    is_percentage: bool
    start: int
    end: int

    def is_close_to(self, expected: float, tolerance: float) -> bool:
        """Return True if the value is within `tolerance` of `expected`. 12.5% matches both 12.5 and 0.125."""
        max_difference = tolerance + _RELATIVE_EPSILON * max(1, abs(expected))
        if abs(self.value - expected) <= max_difference:
            return True
        return self.is_percentage and abs(self.value / 100 - expected) <= max_difference


def normalize_numeric_text(text: str) -> str:
    """Return `text` in the form that `extract_quantities` requires."""
    # Between ASCII digits, a full-width comma separates list items, and a narrow space separates thousands.
    text = re.sub(r"(?<=[0-9])，", "、", text)
    text = re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))", ",", text)
    return normalize_typography(text).replace("*", "").replace("`", "").lower()


def extract_quantities(text: str) -> list[Quantity]:
    """Return the quantities in the normalized `text`.

    Dates, times, ordinals, list markers and identifiers such as INV-104 are not quantities.
    """
    quantities = []
    for token in _compile_token_pattern().finditer(text):
        value = _parse_token(token)
        if value is not None:
            quantities.append(Quantity(value, bool(token["percent"]), *token.span()))
    return quantities


def find_alternatives(text: str, quantities: list[Quantity]) -> set[Quantity]:
    """Return the `quantities` that `text` presents as alternatives: `41 or 42`, or a list of three or more values."""
    alternatives: set[Quantity] = set()
    current_list = quantities[:1]
    has_disjunction = False
    # The final None closes the last list.
    for quantity in [*quantities[1:], None]:
        if quantity is not None:
            previous = current_list[-1]
            separator = _match_list_separator(text, previous, quantity)
            if separator:
                current_list.append(quantity)
                if separator["conjunction"] in _ALTERNATIVE_CONJUNCTIONS and quantity.value != previous.value:
                    has_disjunction = True
                continue
        if has_disjunction or len({item.value for item in current_list}) >= _MIN_CANDIDATE_LIST_LENGTH:
            alternatives.update(current_list)
        current_list = [] if quantity is None else [quantity]
        has_disjunction = False
    return alternatives


def _match_list_separator(text: str, left: Quantity, right: Quantity) -> re.Match[str] | None:
    if right.start - left.end > _MAX_SEPARATOR_CHARS:
        return None
    return _LIST_SEPARATOR.fullmatch(text, left.end, right.start)


@cache
def _compile_token_pattern() -> re.Pattern[str]:
    return re.compile(_TOKEN_PATTERN, re.VERBOSE | re.MULTILINE | re.ASCII | re.IGNORECASE)


def _parse_token(token: re.Match[str]) -> float | None:
    """Return the value of a match of `_TOKEN_PATTERN`, or None if it is not a quantity."""
    if token["ignored"]:
        return None
    if token["word"]:
        # Excludes "one of" and compounds such as "twenty-five".
        if token["idiom"] and token["word"] in ("one", "twenty"):
            return None
        return _ENGLISH_NUMBERS.get(token["word"])
    numeral = token["chinese"]
    if numeral:
        has_unit = len(numeral) > 1 and not set(numeral) <= _CHINESE_DIGITS.keys()
        if (token["measure_word"] or has_unit) and len(numeral) <= _MAX_CHINESE_NUMERAL_CHARS:
            return _parse_chinese_numeral(numeral)
        return None
    if token["european"]:
        literal = token["european"].replace(".", "").replace(",", ".")
    else:
        literal = re.sub("[,'_]", "", token["digits"]) + (token["exponent"] or "")
    magnitude = float(literal) * _SCALE_FACTORS.get(token["scale"], 1)
    return -magnitude if token["minus"] else magnitude


def _parse_chinese_numeral(numeral: str) -> float:
    for scale_character, scale in (("亿", 1e8), ("万", 1e4)):
        high_part, separator, low_part = numeral.partition(scale_character)
        if not separator:
            continue
        high_value = _parse_chinese_numeral(high_part) * scale
        if low_part in _CHINESE_DIGITS:
            # A final digit without a unit takes the next lower unit: 一万五 is 15,000.
            return high_value + _CHINESE_DIGITS[low_part] * scale / 10
        return high_value + _parse_chinese_numeral(low_part)
    total = 0
    digit = 0
    implied_unit = 1
    for character in numeral:
        if character in _CHINESE_UNITS:
            total += (digit or 1) * _CHINESE_UNITS[character]
            digit = 0
            implied_unit = _CHINESE_UNITS[character] // 10
        else:
            digit = _CHINESE_DIGITS.get(character, 0)
            if not digit:
                implied_unit = 1
    return total + digit * implied_unit
