"""The meaning of a header, in English or Russian.

A label consists only of known words: "Car name" is a label, and "Model S" and "Person 1" are names.
A label is a hint. The role of a row or column also depends on its values.
"""

import re
from enum import Enum, auto

from ratings.utils import names


class HeaderLabel(Enum):
    PERSON = auto()
    NAME = auto()
    FIRST_NAME = auto()
    MIDDLE_NAME = auto()
    LAST_NAME = auto()
    PERSON_ID = auto()
    CAR = auto()
    MAKE = auto()
    MODEL = auto()
    CAR_ID = auto()
    RATING = auto()
    AGGREGATE = auto()
    TIME = auto()
    ROW_NUMBER = auto()
    HIDDEN = auto()
    # Contact details, and a survey tool's own fields.
    METADATA = auto()
    COMMENT = auto()
    YEAR = auto()
    LINK = auto()
    TAGS = auto()
    # Any other attribute of a person or a car, such as age or price.
    ATTRIBUTE = auto()
    LEGEND = auto()


NAME_PARTS = {
    HeaderLabel.NAME,
    HeaderLabel.FIRST_NAME,
    HeaderLabel.MIDDLE_NAME,
    HeaderLabel.LAST_NAME,
}
PERSON_LABELS = {*NAME_PARTS, HeaderLabel.PERSON, HeaderLabel.PERSON_ID}
CAR_LABELS = {HeaderLabel.CAR, HeaderLabel.MAKE, HeaderLabel.MODEL, HeaderLabel.CAR_ID}
ATTRIBUTE_LABELS = {HeaderLabel.ATTRIBUTE, HeaderLabel.YEAR, HeaderLabel.LINK, HeaderLabel.TAGS}
MAX_LABEL_LENGTH = 80

_PERSON = (
    "persons?|people|users?|username|members?|participants?|respondents?|reviewers?|raters?|"
    "authors?|customers?|clients?|drivers?|owners?|voters?|critics?|judges?|students?|employees?|"
    "households?|friends?|nick|nickname|handle|login|who|fullname|фио|ник|никнейм|логин|кто|люди|"
    "человека?|персона|пользовател[ьия]|участни[кц][аиы]?|респондент[аы]?|автора?|клиент[аы]?|"
    "водител[ьия]|владел(ец|ьца)|член[аы]?|сотрудник[аи]?|эксперт[аы]?|зовут|представьтесь|"
    "обращаться|call|added"
)
_NAME = r"names?|name\d|имя\d?|имена"
_FIRST = "first|given|firstname|forename"
_MIDDLE = "middle|patronymic|отчество"
_LAST = "last|family|lastname|surname|фамилия|фамилию"
_CAR = (
    "cars?|carname|vehicles?|autos?|automobiles?|items?|products?|"
    "авто|автомобил[ьия]|(авто)?машин[аы]|тачка|товар"
)
_TITLE = "title|название|наименование"
_MAKE = "makes?|brands?|marque|manufacturer|марк[аи]|бренд|производитель"
_MODEL = "models?|модел[ьи]"
_RATING = (
    "ratings?|rate|scores?|stars|grades?|points|votes?|value|"
    "оцен(ка|ки|ок)|рейтинг|балл(ы|ов)?|звезды?|отметка"
)
_AGGREGATE = (
    "averages?|avg|mean|median|totals?|subtotal|overall|maximum|minimum|stdev|lowest|highest|"
    "sum|count|rated|variance|mode|дисперсия|мода|размах|лучш(ая|ий)|худш(ая|ий)|"
    "средн(ее|ий|яя|ие|ем)|ср|сред|срзнач|медиана|итого?|итоги|итогов(ый|ая)|всего|сумм[аы]?|"
    "количество|кол|максимум|минимум|общ(ий|ая|ее)|std|stddev|deviation|отклонение"
)
_TIME = (
    "timestamp|time|date|datetime|submitted|created|updated|started|completed|modified|"
    "submitdate|startdate|datestamp|дата|время|времени"
)
_TIME_QUALIFIER = (
    "stamp|start|end|completion|submission|last|at|on|utc|response|отметка|метка|создания|"
    "recorded|submit|выполнения|заполнения|ответа|начала|окончания|завершения|изменения|отправки|затраченное"
)
_METADATA = (
    "email|mail|phone|telephone|ip|status|progress|duration|finished|collector|recipient|"
    "rank|место|latitude|longitude|channel|language|reference|custom|recaptcha|captcha|browser|token|network|"
    "lastpage|startlanguage|seed|ipaddr|refurl|"
    "почт[аы]|емейл|имейл|телефона?|статус|прогресс|продолжительность|длительность|язык"
)
_METADATA_QUALIFIER = (
    r"e|type|address|external|data|location|distribution|response|q|score|\d|адрес|эл|электронн..|"
    "заполнения|ответа"
)
_COMMENT = (
    "comments?|notes?|remarks?|reviews?|feedback|else|suggestions?|why|description|описание|"
    "комментари[йи]|примечани[ея]|заметки|отзывы?|пожелания|почему"
)
_ATTRIBUTE = (
    "age|sex|gender|male|female|children|kids|income|city|town|country|region|zip|postcode|group|"
    "team|years?|experience|owned|married|licen[cs]e|price|cost|mileage|seats|doors|"
    "size|размер|"
    "возраст|пол|дет(и|ей)|доход|город|страна|регион|группа|команда|года?|лет|стаж|опыт|цена|"
    "пробег"
)
_ID = "id|no|nr|num|number|index|row|n|код|номер|ид|пп"
_STOP_WORD = (
    "your|the|of|and|or|what|is|are|you|please|enter|type|write|full|club|should|shall|can|do|we|"
    "which|by|how|would|it|this|какую|какая|"
    "ваш[аеиу]?|твое|и|или|как|к|вам|вас|тебя|укажите|введите|напишите|пожалуйста|полное|клуба"
)

# (label, words of which one is required, other words that are allowed). The first match wins.
_RULES = [
    (HeaderLabel.AGGREGATE, _AGGREGATE, f"{_RATING}|{_CAR}|{_PERSON}|grand|row|column|mark|group|"
        "given|received|results?|all|standard|dev|в|во|общ..|значение|арифметическое|результат|"
        "стандартное|всех|(участник|член|голос)ов|машин|(автомобил|пользовател)ей"),
    (HeaderLabel.TIME, _TIME, f"{_TIME_QUALIFIER}|{_RATING}"),
    (HeaderLabel.CAR_ID, "external", "id"),
    (HeaderLabel.HIDDEN, "hidden", "hidden"),
    (HeaderLabel.YEAR, "year|yr|год|гв", "model|production|release|manufacture|built|made|"
        "модельный|выпуска|производства"),
    (HeaderLabel.LINK, "links?|url|(web)?site|webpage|weblink|ссылка|сайт", "web|на|объявление|"
        + _CAR),
    (HeaderLabel.TAGS, "tags?|keywords|genres|т[еэ]ги?|метки", _CAR),
    (HeaderLabel.METADATA, _METADATA, f"{_METADATA_QUALIFIER}|{_PERSON}|{_ID}"),
    (HeaderLabel.METADATA, "response", "type"),
    (HeaderLabel.RATING, _RATING, f"{_CAR}|{_PERSON}|{_MODEL}|out|from|to|из|от|до|за|\\d+"),
    (HeaderLabel.AGGREGATE, "ratings|votes|scores|оценок|голосов", "number|число"),
    (HeaderLabel.ROW_NUMBER, _ID, "response|answer|entry|submission|ответа|строки|записи"),
    (HeaderLabel.COMMENT, _COMMENT, "any|anything|other|additional|text|quiz|ваши|другие|есть"),
    (HeaderLabel.ATTRIBUTE, _ATTRIBUTE, f"{_CAR}|{_ID}|household|family|driving|birth|model|"
        "вождения|рождения|выпуска|число"),
    (HeaderLabel.LEGEND, "key|legend|scale|легенда|шкала|обозначения", f"{_RATING}|условные"),
    (HeaderLabel.NAME, _NAME, _NAME),
    (HeaderLabel.FIRST_NAME, _FIRST, f"{_NAME}|recipient"),
    (HeaderLabel.MIDDLE_NAME, _MIDDLE, _NAME),
    (HeaderLabel.LAST_NAME, _LAST, "names?|recipient"),
    (HeaderLabel.PERSON, f"{_PERSON}|{_NAME}", f"{_FIRST}|{_MIDDLE}|{_LAST}"),
    (HeaderLabel.PERSON_ID, f"{_PERSON}|userid|personid|memberid", _ID),
    (HeaderLabel.MAKE, _MAKE, f"{_CAR}|{_NAME}|{_TITLE}"),
    (HeaderLabel.MODEL, _MODEL, f"{_CAR}|{_NAME}|{_TITLE}"),
    (HeaderLabel.CAR, f"{_CAR}|{_TITLE}|{_MAKE}", f"{_NAME}|{_MODEL}"),
    (HeaderLabel.CAR_ID, f"{_CAR}|{_MODEL}|movie|carid|itemid|movieid", _ID),
]  # fmt: skip
_PATTERNS = [
    (label, re.compile(required), re.compile(f"{required}|{allowed}|{_STOP_WORD}"))
    for label, required, allowed in _RULES
]
_ANY_LABEL = re.compile(rf"\b({'|'.join(required for _label, required, _allowed in _RULES)})\b")
_ANY_AGGREGATE = re.compile(f"{_AGGREGATE}|number|число")
# "2. Your name (optional)" and "Rating [0-5]" are "Your name" and "Rating".
_ANNOTATION = re.compile(r"^q?\d+[.):] |\(.*\)|\[(out of|max|из|от)? ?(\d\D{1,4})?\d+\]|['’]s\b")
_CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
_DOTTED_ABBREVIATION = re.compile(r"ф\W+и\W+о\b|п\W+п\b|\bг\W+в\b")
_AGGREGATE_OF = re.compile("(.*?) (of|for|per|by|across|по|за|для) ")
_POSSESSIVES = {"your", "you", "ваш", "ваша"}
_ATTRIBUTE_QUESTION = re.compile(
    rf"^({_ATTRIBUTE}|how|number|сколько|число) |\b(you|your|вы|вас|ваш[аеи]?)\b|\?$|.=",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")


def classify_header(text: str) -> HeaderLabel | None:
    if len(text) > MAX_LABEL_LENGTH:
        return None
    key = _ANNOTATION.sub(" ", names.normalize_name(split_camel_case(text)).replace("ё", "е"))
    if key in ("#", "unnamed: 0"):
        return HeaderLabel.ROW_NUMBER
    if (prefix := _AGGREGATE_OF.match(key)) and classify_header(prefix[1]) == HeaderLabel.AGGREGATE:
        return HeaderLabel.AGGREGATE
    if len(parts := re.split(r"[/\\]", key)) == 2:
        labels = list(map(classify_header, parts))
        if PERSON_LABELS.intersection(labels) and CAR_LABELS.intersection(labels):
            return labels[0]  # "Name / Car" labels the rows, then the columns.
    words = _WORD.findall(_DOTTED_ABBREVIATION.sub(lambda match: re.sub(r"\W", "", match[0]), key))
    # One search rejects nearly every name, which is faster than trying each rule.
    for label, required, allowed in _PATTERNS if _ANY_LABEL.search(" ".join(words)) else ():
        if all(map(allowed.fullmatch, words)) and any(map(required.fullmatch, words)):
            # "Your car" asks what the respondent drives.
            is_attribute = label in CAR_LABELS and _POSSESSIVES.intersection(words)
            return HeaderLabel.ATTRIBUTE if is_attribute else label
    return None


def split_camel_case(text: str) -> str:
    return _CAMEL_CASE_BOUNDARY.sub(" ", text)


def is_name_label(text: str) -> bool:
    return classify_header(text) in PERSON_LABELS | CAR_LABELS


def is_aggregate_label(text: str) -> bool:
    return (
        bool(_ANY_AGGREGATE.search(text.lower())) and classify_header(text) == HeaderLabel.AGGREGATE
    )


def is_name_question(text: str) -> bool:
    """Match "Tell us your name", but not "Name a car"."""
    words = _WORD.findall(names.normalize_name(text))
    mentions_car = any(re.fullmatch(f"{_CAR}|{_MODEL}|{_MAKE}", word) for word in words)
    return not mentions_car and bool({"name", "nickname", "имя", "фио", "зовут"} & set(words))


def is_attribute_question(text: str) -> bool:
    """Match "Own a van?", "Smoker (1=yes)" and "Years at the wheel", but not "Honda City"."""
    return bool(_ATTRIBUTE_QUESTION.search(text))
