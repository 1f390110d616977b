"""The numerical engine. It takes and returns arrays, and does not import Django.

This is also a lazy facade. Importing Numba takes most of a second and most commands do not need
it, so code outside the engine writes `engine.search.find_top_k(...)`, which imports that module on
first use. `Recommender` works with names instead of arrays: see docs/python.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# The package or module from which each name is imported.
_SOURCES = {
    "Recommender": "recommender",
    "runner": "evaluation",
    "leaderboard": "analysis",
    **dict.fromkeys(["explanation", "item_similarity", "neighbourhood", "top_n"], "ranking"),
    **dict.fromkeys(["fitting", "hyperparameters", "posterior", "prior"], "gaussian_process"),
    "search": "knn",
}

if TYPE_CHECKING:
    from ratings.engine.analysis import leaderboard as leaderboard
    from ratings.engine.evaluation import runner as runner
    from ratings.engine.gaussian_process import fitting as fitting
    from ratings.engine.gaussian_process import hyperparameters as hyperparameters
    from ratings.engine.gaussian_process import posterior as posterior
    from ratings.engine.gaussian_process import prior as prior
    from ratings.engine.knn import search as search
    from ratings.engine.ranking import explanation as explanation
    from ratings.engine.ranking import item_similarity as item_similarity
    from ratings.engine.ranking import neighbourhood as neighbourhood
    from ratings.engine.ranking import top_n as top_n
    from ratings.engine.recommender import Recommender as Recommender
else:

    def __getattr__(name):
        if name not in _SOURCES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        source = f"{__name__}.{_SOURCES[name]}"
        if name == "Recommender":
            return import_module(source).Recommender
        return import_module(f"{source}.{name}")
