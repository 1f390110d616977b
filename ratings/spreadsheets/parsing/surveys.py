"""Extracts the car's name from a survey's question: "Rate these [Kia]", "How is the Kia?"."""

import re
from collections import Counter
from collections.abc import Sequence

MAX_QUESTION_LENGTH = 1000

_SCALE = r"(?:(?:from |от )?[01] ?(?:-|–|\.\.+|to|до) ?|out of |из )(?:5|10|100)\b"
_RATING_WORD = rf"\b(?:rate|ratings?|scores?|opinion|оцен\w+|балл\w*|рейтинг)(?![^\W_])|\b{_SCALE}"
_RATING_PROMPT = re.compile(_RATING_WORD, re.IGNORECASE)
_QUESTION = re.compile(
    rf"{_RATING_WORD}|\?|^q\d*_?$|\b(?:how|what|please|like|give|these|cars|question|"
    r"как|насколько|нрав\w+|автомобили|машины|вопрос)\b",
    re.IGNORECASE,
)
_WORD_BEFORE_NAME = re.compile(r"\b(rate|like|the|de[nr]|оцените|вам)\b", re.IGNORECASE)
_NUMBERING = re.compile(r"^Q?\d+[.):]\s+")
_BRACKETS = re.compile(rf"(.*?)\s*\[(?!{_SCALE}|(?i:{_RATING_WORD})\])(.+)\]")
# The points in "ID.3", "ID. Buzz" and "BMW 3.0" are not separators.
_SEPARATOR = re.compile(
    r" [-–—/|>] |[:?] (?![-–—/] )|(?<![A-Z\d.])\. ?(?=\w)|(?<=\d)\.(?: |(?=\d{3}))|"
    r"[./_:](?=[^\W\d_])| [a-zа-я]{3,}-(?=[A-ZА-Я])"
)
# Typeform exports bold text between asterisks.
_QUOTES = "«»„“”‘’\"'*"
# A name starts with a capital or a digit, unlike the other words of a sentence.
_NAME_WORD = re.compile(
    rf"(?<![^\s({_QUOTES}])"
    rf"(?!{_SCALE}|(?i:{_RATING_WORD}|(?:the|i|your?|how|give|вы|вам|ваша|как)\b))"
    r"[A-ZА-ЯЁÀ-Ž\d]\S*"
)


def extract_subjects(headers: Sequence[str], is_survey: bool) -> list[str]:
    """Return the name that each of `headers` asks about, or "" if it is not such a question."""
    headers = _join_lines([_NUMBERING.sub("", text[:MAX_QUESTION_LENGTH]) for text in headers])
    prefix_counts = Counter(prefix for header in headers for prefix in _list_prefixes(header))
    parts = [_split_question(header, prefix_counts, is_survey) for header in headers]
    prefixes = Counter(re.sub(" an $", " a ", prefix) for prefix, *_other in parts)
    suffixes = Counter(suffix for _prefix, _name, suffix, _is_certain in parts)
    endings = Counter(
        suffix[space.start() :]
        for suffix in suffixes.elements()
        for space in re.finditer(" ", suffix)
    )
    subjects = []
    for prefix, name, suffix, is_certain in parts:
        question, count = f"{prefix} {suffix}", prefixes[re.sub(" an $", " a ", prefix)]
        is_shared = count > 1 and (bool(prefix) or suffixes[suffix] > 1)
        is_question = _RATING_PROMPT.search(question) or (is_shared and _QUESTION.search(question))
        if suffixes[suffix] < count:
            # The words before the shared suffix, such as "estate", belong to this car's name.
            starts = (index for index in range(len(suffix)) if endings[suffix[index:]] >= count)
            extra = suffix[: next(starts, None)]
            name += "" if _RATING_PROMPT.search(extra) else extra
        name = re.sub("['’]s$", "", name.strip(f" ?.:{_QUOTES}"))
        name = name if "(" in name else name.removesuffix(")")
        subjects.append(name if is_certain or is_question else "")
    return subjects


def _join_lines(headers: list[str]) -> list[str]:
    """Put each header on one line. Shared lines of a question become the prefix "Rate: "."""
    wrapped = [header.splitlines() for header in headers if "\n" in header]
    question_lines = {
        line
        for line, count in Counter(line for lines in wrapped for line in set(lines)).items()
        if count > max(1, len(wrapped) / 2) and (_QUESTION.search(line) or line.count(" ") > 1)
    }
    results = []
    for header in headers:
        lines = header.splitlines()
        name = " ".join(line for line in lines if line not in question_lines).strip()
        # A lowercase word continues the sentence.
        is_separate = name and question_lines.intersection(lines) and not name.split()[0].islower()
        results.append(" ".join((f"Rate: {name}" if is_separate else header).split()))
    return results


def _list_prefixes(header: str) -> list[str]:
    """Return the text up to each separator after which no question follows."""
    if match := _BRACKETS.fullmatch(header):
        return [match[1]]
    ends = [separator.end() for separator in _SEPARATOR.finditer(header)]
    return [header[:end] for end in ends if not _QUESTION.search(header[end:])]


def _split_question(
    header: str, prefix_counts: Counter[str], is_survey: bool
) -> tuple[str, str, str, bool]:
    """Return the prefix, the name, the suffix, and whether the structure proves a question."""

    def is_shared_question(prefix: str, name: str) -> bool:
        """In any language, a sentence has lowercase words, which a make does not."""
        is_sentence = re.search(r" [^\WA-ZА-ЯЁ\d]{2}", prefix) and not name[:1].islower()
        # Microsoft Forms joins with a point, and Yandex Forms with a slash.
        is_phrase = is_survey and (" " in name or prefix.endswith((".", " / ")))
        return prefix_counts[prefix] > 1 and bool(is_sentence or is_phrase) and not name.isdigit()

    if match := _BRACKETS.fullmatch(header):
        prefix, name = match.groups()
        is_question = not prefix or _QUESTION.search(prefix) or is_shared_question(prefix, name)
        return prefix, name, "", bool(is_question or (is_survey and prefix_counts[prefix] > 1))
    if prefixes := [
        prefix
        for prefix in _list_prefixes(header)
        if _QUESTION.search(prefix) or is_shared_question(prefix, header[len(prefix) :])
    ]:
        # The longest of the most widely shared, since a name may contain a separator too.
        prefix = max(reversed(prefixes), key=prefix_counts.__getitem__)
        return prefix, header[len(prefix) :], "", prefix_counts[prefix] > 1
    for separator in _SEPARATOR.finditer(header):
        name, suffix = header[: separator.start()], header[separator.start() :]
        if _QUESTION.search(suffix) and not _QUESTION.search(name):
            return "", name, suffix, False
    masked = re.sub(_SCALE, lambda scale: "·" * len(scale[0]), header)
    spans = [word.span() for word in _NAME_WORD.finditer(masked)]
    if len(spans) > 1 and re.match(r"\S+ [a-zа-я]", header) and not spans[0][0]:
        del spans[0]  # The capital that starts the sentence.
    if not spans:
        return header, "", "", False
    # In a header that is all capitals, only the question's last word shows where the name starts.
    cues = [cue.end() for cue in _WORD_BEFORE_NAME.finditer(header) if cue.end() < spans[-1][0]]
    start = next(start for start, _end in spans if start >= max(cues, default=0))
    end = len(header[: spans[-1][1]].rstrip("?.:"))
    return header[:start], header[start:end], header[end:], False
