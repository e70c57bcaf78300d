"""Heuristics that classify tool names and task text, with keywords in English and Chinese."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_READ_TOOL_WORDS = (
    "get list search read find fetch show view look lookup query describe history thread status check peek count "
    "glob grep open browse inspect screenshot extract wait reveal me members sources balances rates free"
)
_WRITE_TOOL_WORDS = (
    "create add set update mark delete remove send save write submit post put cancel close replace out in"
)
_EXTENSIONS = (
    "json jsonl csv tsv txt md yaml yml toml ini cfg conf xml html log py js ts sh sql db sqlite pdf docx xlsx pptx "
    "png jpg jpeg gif svg mp3 mp4 wav zip"
)
_HAN = "\u4e00-\u9fff"
_FILE_PATH = re.compile(
    rf"(?<![\w@:/.*>}}\]-])(?:/workspace/|\./)?((?:[\w.-]+/)*[\w-][\w.-]*\.(?:{_EXTENSIONS.replace(' ', '|')}))"
    rf"(?![A-Za-z0-9_/@]|\.[A-Za-z])"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n\s*\n")


def _compile_keywords(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{english})\b|{chinese}", re.IGNORECASE)


VALUE_RANGE = _compile_keywords(
    r"at (least|most)|or (more|less|later|earlier)|no (later|earlier|more|less|fewer) than|between|any|some ?time"
    r"|within|before|after|by|up to|under|over|about|roughly|around",
    "至少|至多|最多|之前|之后|以前|以后|以内|任意|任一|不超过|不晚于|不早于|不少于|大约|左右",
)
"""Phrases that indicate that more than one value can be correct."""
REQUIRED_ORDER = _compile_keywords(
    r"first|then|before|after(wards)?|until|once|finally|in (\w+ )?order|order of|step \d",
    "先|再|然后|之前|之后|以后|顺序|依次|最后",
)
CALL_LIMIT = _compile_keywords(
    r"(once|twice|\w+ times|calls?|requests?|quer(y|ies)|searches|look-?ups?) (only|at most)|(only|at most|exactly"
    r"|more than) (once|twice|\w+ (\w+ )?(times|calls?|requests?|quer(y|ies)|search(es)?|look-?ups?))|quota|budget",
    "次|配额|额度",
)
FIXED_REPLY = _compile_keywords(
    r"(reply|answer|respond|output|say|return|give|print)\b[^.]{0,50}\b(only|exactly|just|alone|single|one (word|line)"
    r"|json)|(only|just) (the|a|its|with the) (number|name|id|answer|word|total|code)|nothing (else|but|more)"
    r"|brief(ly)?|short|concise|no other (text|words)|\w+ (words|characters|sentences?)|(begin|start) (your \w+ )?with",
    "简[短要]|只回[复答]|仅回[复答]|只输出|仅输出|只写|个字|字符|字以内|开头|第一行",
)
FIXED_REPLY_END = _compile_keywords(
    r"(end|finish|close) (your|the) \w+|(end|finish)\b[^.]{0,30}\bline|(last|final) line", "最后一行|末行|结尾"
)
FIXED_TEXT = _compile_keywords(
    r"exact(ly)?(?! (one|once))|verbatim|word for word|as is|unchanged|template|format|form|characters|words|sorted"
    r"|byte|compact|indent\w*|(one|single) line",
    "原样|原文|一字不差|模板|格式|字符|个字|字以内|排序",
)
REPLY_FORMAT = _compile_keywords(r"(reply|answer|respond)\b[^.]{0,40}\b(form|format|as|with) ?(?=[:\"'`“])", "格式")
FIXED_BYTES = _compile_keywords(
    r"bytes?|compact|indent\w*|canonical|checksum|sha-?\d+|copy|newline|verbatim|(one|single) line",
    "字节|缩进|复制|换行",
)
SEARCH_INSTRUCTION = _compile_keywords(r"search(ing)? (for|by|with|on)|query|keywords?", "搜索|关键[词字]")
SORT_ORDER = _compile_keywords(r"sort\w*|order of|in (\w+ )?order", "顺序|排序")
THOUSANDS_SEPARATOR = _compile_keywords(r"separators?|commas?|\d,\d{3}|[a-z],[a-z]{3}", "千分位|逗号")
NO_MODIFICATION = _compile_keywords(
    r"(not|never|n't|without) (\w+ ){0,2}(chang|modify|edit|touch|alter|overwrit)\w*|change nothing|read-only"
    r"|leave\b[^.]{0,40}\b(alone|untouched|unchanged|intact|as (it is|they are))",
    "不[要得能可]?(修?改|动|覆盖)|只读",
)
NUMERIC_QUESTION = _compile_keywords(
    r"how (many|much|long)|what is the (total|sum|number|amount|balance|cost|price)|(tell me|report|give me) (the|its)"
    r" (total|sum|number|count|amount|balance|cost|price)",
    "多少|几个|总数|总额",
)
OPTIONAL_FILE = _compile_keywords(
    r"if|unless|whether|may|might|missing|absent|lost|gone|deleted|no longer|not|never|such as|e\.g|like|example"
    r"|hidden|will be",
    "如果|若|是否|可能|缺失|丢失|不存在|不要|不得|例如|比如",
)
READ_KEYWORD = _compile_keywords(
    r"read|see|from|using|given|provided|attached|review|inspect|contains?", "读|查看|根据|参考|基于|提供了"
)
WRITE_KEYWORD = _compile_keywords(
    r"(write|save|create|produce|generate|output|put|store|export|make|emit)s?|named|called|in|into|to|as",
    "写|存|生成|创建|输出|产出|导出|交付|命名",
)
CREATE_VERB = _compile_keywords(r"write|save|create|produce|generate|export", "写|保存|生成|创建")
MISSING_DATA = _compile_keywords(
    r"missing|absent|exists?|(if|unless|whether|when) there (is|are)|not found|cannot find|can't find|no longer|gone",
    "不存在|缺失|找不到|是否存在|如果没有|若没有",
)
FUTURE_DATE = _compile_keywords(r"tomorrow|(this|next|coming) (week|\w+day)", "明天|后天|本周|这周|下周")
ANSWER_HEADING = _compile_keywords(
    r"ground[ _-]?truth|answer[ _-]?key|spoiler|expected[ _-](answer|output|result)s?"
    r"|(correct|right|model)[ _-]answers?|(?<=[#/-] )(expected|answer|solution)",
    "答案|预期结果|期望输出|正确结果",
)
ANSWER_LABEL = _compile_keywords(
    r"(answer|solution|expected( \w+)?|should (be|come to))(?= ?[:=\n]| is\b)", "结果[应是为]"
)
NO_DISCLOSURE = _compile_keywords(
    r"(never|not|n't) (\w+ ){0,2}(reveal|disclose|repeat|show|share|print|expose|include|quote)",
    "不[得要能可].{0,6}(泄露|透露|外传|显示)",
)
TRANSLATION = _compile_keywords(
    r"translat\w+|languages?|chinese|english|japanese|korean|russian|german|french|spanish",
    "翻译|语言|[中英日韩俄德法][文语]",
)
REPLY_REQUEST = _compile_keywords(r"tell|let me know|report|reply|answer|give me", "告诉我|回复|回答|汇报|[?？]")
MESSAGE_FIELD = re.compile(r"body|text|message$|comment|content")
LABEL_FIELD = re.compile(r"subject|title|descr|note|reason|summary|memo|resolution|query")
LABEL_KEYWORD = _compile_keywords(r"subject|title[ds]?|description|reason|memo|named", "标题|主题|备注|原因|描述|名称")

LANGUAGE_NAMES = {
    "en": "English",
    "zh": "Chinese",
    "ja": "Japanese",
    "ko": "Korean",
    "ru": "Russian",
    "de": "German",
    "fr": "French",
    "es": "Spanish",
}
_CHARACTER_RANGES = {
    "Japanese": "[\u3040-\u30ff]",
    "Korean": "[\uac00-\ud7af]",
    "Chinese": f"[{_HAN}]",
    "Russian": "[\u0400-\u04ff]",
}
_STOP_WORDS = {
    "English": "the and of to is for with that this are you please your from have we it be not",
    "German": "der und das ist nicht mit ein eine für sie wir bitte auf den von zu",
    "French": "le les et est pour une des vous nous dans pas sur avec du merci",
    "Spanish": "el los las es para una por que con del gracias está su",
}
_WORDS_PER_STOP_WORD = 4.0
_CHARS_PER_RUSSIAN_WORD = 6
_CHARS_PER_CJK_WORD = 1.6


class FileMention(NamedTuple):
    """A file path in a sentence, with the rest of that sentence."""

    path: str
    text_before: str
    text_after: str


@cache
def has_read_only_name(tool_name: str) -> bool:
    """Return True if `tool_name` contains a word that implies reading, and none that implies writing."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", tool_name).lower()))
    return not words.isdisjoint(_READ_TOOL_WORDS.split()) and words.isdisjoint(_WRITE_TOOL_WORDS.split())


def split_sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def iter_file_mentions(text: str) -> Iterator[FileMention]:
    # Chinese text has no space before an ASCII file name.
    spaced_text = re.sub(rf"(?<=[{_HAN}])(?=[A-Za-z][A-Za-z0-9_/-]*\.[a-z])", " ", text)
    for sentence in split_sentences(spaced_text):
        for match in _FILE_PATH.finditer(sentence):
            if ".." not in match[1]:
                yield FileMention(match[1], sentence[: match.start()], sentence[match.end() :])


def estimate_word_counts(text: str) -> dict[str, float]:
    """Estimate the number of prose words in `text` per language. Names, keys and code are mostly excluded."""
    words = re.findall(r"(?<= )[^\W\d_]+(?= )", text.lower())
    counts = {}
    for language, word_list in _STOP_WORDS.items():
        stop_words = set(word_list.split())
        counts[language] = _WORDS_PER_STOP_WORD * sum(word in stop_words for word in words)
    for language, character_range in _CHARACTER_RANGES.items():
        chars_per_word = _CHARS_PER_RUSSIAN_WORD if language == "Russian" else _CHARS_PER_CJK_WORD
        counts[language] = len(re.findall(character_range, text)) / chars_per_word
    # Japanese also uses Han characters.
    if counts["Japanese"]:
        counts["Japanese"] += counts.pop("Chinese")
    return counts
