"""Run by lenskit_speed.py with LensKit's own Python. Prints the seconds for each top ten."""

import json
import sys
import timeit
from functools import partial

import numpy as np
import pandas as pd
from lenskit.data import ItemList, RecQuery, from_interactions_df
from lenskit.knn import UserKNNScorer


def main(file: str) -> None:
    arrays = np.load(file)
    people, cars = arrays["people"], arrays["cars"]
    frame = pd.DataFrame({"user_id": people, "item_id": cars, "rating": arrays["scores"]})
    data = from_interactions_df(frame)
    scorer = UserKNNScorer()
    scorer.train(data)

    def rank_top_ten(query, unrated):
        return scorer(query, unrated).top_n(10)

    seconds, lengths = [], []
    for person in arrays["sample"].tolist():
        unrated = np.setdiff1d(data.items.ids(), cars[people == person])
        candidates = ItemList(item_ids=unrated, vocabulary=data.items)
        rank = partial(rank_top_ten, RecQuery(user_id=person), candidates)
        lengths.append(len(rank()))
        seconds.append(min(timeit.repeat(rank, number=1, repeat=int(arrays["repeats"]))))
    assert np.median(lengths) == 10, "The median LensKit list has fewer than 10 items."
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(sys.argv[1])
