"""Keep the suite quick by running part of each corpus, unless pytest is given --whole."""

import random

whole = False


def sample(items, count, seed=0):
    """`count` of the items, in their order, and the same ones on every run."""
    items = list(items)
    if whole or len(items) <= count:
        return items
    return [items[i] for i in sorted(random.Random(seed).sample(range(len(items)), count))]
