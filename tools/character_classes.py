"""Groups characters by their neighbours, so that a pair which no word list has can be judged by pairs like it.

Surnames form a class, for example, and so do the characters that spell foreign names.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

ROUNDS = 40
BOUNDARY = ord(" ")


class Classes(NamedTuple):
    """A character has one class as the first of a pair, and one as the second. Class 0 is the boundary of a word."""

    first: dict[int, int]
    second: dict[int, int]
    affinity: NDArray[np.float64]  # How many times likelier than by chance each class is after each other.


def find_classes(pairs: Counter[str], count: int) -> Classes:
    """Move each character to the class that predicts its neighbours best, in turns for the two sides."""
    totals: Counter[int] = Counter()
    for pair, weight in pairs.items():
        totals.update({ord(pair[0]): weight})
    codes = [BOUNDARY, *sorted(totals.keys() - {BOUNDARY}, key=lambda code: (-totals[code], code))]
    places = {chr(code): place for place, code in enumerate(codes)}
    rows, columns = zip(*((places[first], places[second]) for first, second in pairs), strict=True)
    matrix = sparse.csr_array((np.array(list(pairs.values())) / pairs.total(), (rows, columns)))
    first = second = np.append(0, 1 + np.arange(len(codes) - 1) % (count - 1))
    for _ in range(ROUNDS):
        first = _best_classes(matrix, first, second, count)
        second = _best_classes(matrix.T, second, first, count)
    joint = (_members(first, count).T @ matrix @ _members(second, count)).toarray() + 1e-12
    affinity = joint / np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return Classes(dict(zip(codes, first, strict=True)), dict(zip(codes, second, strict=True)), affinity)


def _members(classes: NDArray[np.int_], count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(classes)), (np.arange(len(classes)), classes)), (len(classes), count))


def _best_classes(
    matrix: sparse.csr_array, own: NDArray[np.int_], other: NDArray[np.int_], count: int
) -> NDArray[np.int_]:
    neighbours = (matrix @ _members(other, count)).toarray()
    joint = _members(own, count).T @ neighbours + 1e-7
    fit = neighbours @ np.log(joint / joint.sum(axis=1, keepdims=True)).T
    return np.append(0, 1 + fit[1:, 1:].argmax(axis=1))
