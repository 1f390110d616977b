"""Approximate name matching that tolerates typos and transliteration ("Тойота" and Toyota)."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property

from anyascii import anyascii

from ratings.utils.names import MAX_NAME_LENGTH

MAX_QUERY_TOKEN_COUNT = 8
# Thresholds on RapidFuzz's normalised Indel similarity, 0 to 100. Typos seldom change the initial.
MIN_SIMILARITY, MIN_SIMILARITY_WITH_SAME_INITIAL = 80, 66


def split_tokens(name: str) -> list[str]:
    """Return the lower-case ASCII words of `name`."""
    return re.findall("[a-z0-9]+", anyascii(name[:MAX_NAME_LENGTH]).replace("'", "").lower())


def _find_similar(term: str, terms: list[str], cutoff: int) -> list[tuple[str, float, int]]:
    """Return (term, similarity, index) for each of `terms` that reaches `cutoff`, best first."""
    from rapidfuzz import fuzz, process  # Every command imports this module; few need RapidFuzz.

    return process.extract(term, terms, scorer=fuzz.ratio, limit=None, score_cutoff=cutoff)


class FuzzyIndex[K]:
    """An inverted index of `names` by token. Results are keys of `names`."""

    def __init__(self, names: Mapping[K, str]) -> None:
        self._keys = list(names)
        self._tokens = [split_tokens(name) for name in names.values()]
        self._joined_tokens = ["".join(tokens) for tokens in self._tokens]

    def search(self, query: str, limit: int) -> list[K]:
        """Return the names that have a token similar to one of `query`, best first.

        Each token of `query` adds its best similarity to a name's score. The concatenated
        name is a token too, so that "CX5" matches "CX-5". Ties keep the order of `names`.
        """
        tokens, vocabulary = split_tokens(query), list(self._postings)
        scores: Counter[int] = Counter()
        for token in {"".join(tokens), *tokens[:MAX_QUERY_TOKEN_COUNT]} - {""}:
            matches = _find_similar(token, vocabulary, MIN_SIMILARITY_WITH_SAME_INITIAL)
            scores.update(
                {
                    index: round(similarity)
                    for term, similarity, _index in reversed(matches)
                    if similarity >= MIN_SIMILARITY or term[0] == token[0]
                    for index in self._postings[term]
                }
            )
        ranking = sorted(scores, key=lambda index: (-scores[index], index))
        return [self._keys[index] for index in ranking[:limit]]

    def find_closest(self, query: str, min_similarity: int = MIN_SIMILARITY) -> K | None:
        """Return the name most similar to `query` as a whole, or None below `min_similarity`."""
        joined = "".join(split_tokens(query))
        for _term, _similarity, index in _find_similar(joined, self._joined_tokens, min_similarity):
            return self._keys[index] if joined else None
        return None

    @cached_property
    def _postings(self) -> dict[str, list[int]]:
        postings = defaultdict(list)
        for index, tokens in enumerate(self._tokens):
            for token in {self._joined_tokens[index], *tokens} - {""}:
                postings[token].append(index)
        return postings
