"""Template tags that reuse rendered HTML. The cache key is the whole input, so nothing is stale.

Django's `{% cache %}` lets a fragment read any variable, and expires it by time. A fragment in
`{% memoize %}` sees only the variables in its key and cannot query, so it needs no invalidation.
"""

import hashlib
import io
import pickle
import re
from functools import lru_cache
from typing import Any, NoReturn

from django.apps import apps
from django.db import connection
from django.db.models import Model
from django.template import Context, Node, NodeList
from django.template.base import FilterExpression, Parser, Token
from django.templatetags.i18n import do_translate
from django.utils.translation import get_language

from ratings.templatetags.page_state import get_page_club

MAX_FRAGMENT_COUNT = 2000
_LITERAL_MESSAGE = re.compile(r"""\w+ ("[^"]*"|'[^']*')( context "[^"]*")?""")


class FragmentQueryError(RuntimeError):
    pass


def _reduce_instance(instance: Model) -> tuple[Any, ...]:
    """Reduce a model instance to its loaded values, which is faster than Django's pickling."""
    return str, (instance._meta.label,), {**vars(instance), "_state": instance._state.fields_cache}


class _KeyPickler(pickle.Pickler):
    dispatch_table = dict.fromkeys(apps.get_models(), _reduce_instance)


class MemoizeNode(Node):
    def __init__(self, nodelist: NodeList, expressions: dict[str, FilterExpression]) -> None:
        self.nodelist, self.expressions = nodelist, expressions

    def render(self, context: Context) -> str:
        values = {
            name: expression.resolve(context, ignore_failures=True)
            for name, expression in self.expressions.items()
        }
        key = io.BytesIO()
        _KeyPickler(key).dump((get_language(), get_page_club(context).currency, values))
        entry = _get_cache_entry(self, hashlib.blake2b(key.getvalue()).digest())
        if not entry:
            with connection.execute_wrapper(self._reject_query):
                entry.append(self.nodelist.render(context.new(values)))
        return entry[0]

    def _reject_query(self, _execute: object, sql: str, *_arguments: object) -> NoReturn:
        raise FragmentQueryError(
            f"A memoized fragment of {self.origin.name} ran a query. Load it in the view: {sql}"
        )


@lru_cache(maxsize=MAX_FRAGMENT_COUNT)
def _get_cache_entry(_node: MemoizeNode, _digest: bytes) -> list[str]:
    """Return the list that holds the fragment's HTML. It is empty until the first rendering."""
    return []


def parse_memoize_tag(parser: Parser, token: Token) -> MemoizeNode:
    """`{% memoize car score=rating.score %}…{% endmemoize %}`."""
    arguments = (argument.partition("=") for argument in token.split_contents()[1:])
    expressions = {name: parser.compile_filter(value or name) for name, _, value in arguments}
    nodelist = parser.parse(["endmemoize"])
    parser.delete_first_token()
    return MemoizeNode(nodelist, expressions)


class LiteralTranslationNode(Node):
    def __init__(self, node: Node) -> None:
        self.node = node
        self.html_by_language: dict[str | None, str] = {}

    def render(self, context: Context) -> str:
        language = get_language()
        if language not in self.html_by_language:
            self.html_by_language[language] = self.node.render(context)
        return self.html_by_language[language]


def parse_translate_tag(parser: Parser, token: Token) -> Node:
    """Django's `{% translate %}`. A literal message is rendered once for each language."""
    node = do_translate(parser, token)
    return LiteralTranslationNode(node) if _LITERAL_MESSAGE.fullmatch(token.contents) else node
