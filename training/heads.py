"""Fit the model's linear heads. Each gets scores for the mail that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from postwicket.triage.classifier.features import BUCKETS, Buckets
from postwicket.triage.classifier.model import gram_value


@dataclass(frozen=True)
class Rows:
    grams: sparse.csr_array
    dense: np.ndarray

    @classmethod
    def of(cls, grams: Sequence[Buckets], dense: Sequence[np.ndarray] | None = None) -> "Rows":
        lengths = [len(row) for row in grams]
        values = np.repeat([gram_value(row) for row in grams], lengths).astype(np.float32)
        places = np.concatenate(grams).astype(np.int32), np.cumsum([0, *lengths], dtype=np.int32)
        matrix = sparse.csr_array((values, *places), shape=(len(grams), BUCKETS))
        return cls(matrix, np.zeros((len(grams), 0)) if dense is None else np.array(dense))

    def __getitem__(self, picked: np.ndarray) -> "Rows":
        return Rows(self.grams[picked], self.dense[picked])


@dataclass(frozen=True)
class Head:
    grams: np.ndarray
    dense: np.ndarray
    bias: np.ndarray

    def scores(self, rows: Rows) -> np.ndarray:
        return rows.grams @ self.grams + rows.dense @ self.dense + self.bias

    def times(self, factor: float) -> "Head":
        return Head(self.grams * factor, self.dense * factor, self.bias * factor)


def fit(rows: Rows, labels: np.ndarray, freedom: float = 4.0, gram_weight: float = 1.5) -> Head:
    """Logistic regression. Rare n-grams count for more, and those seen once are left out."""
    counts = np.bincount(rows.grams.indices, minlength=BUCKETS)
    kept = np.flatnonzero(counts >= 2)
    rarity = np.log(len(labels) / counts[kept])
    rarity = (rarity * gram_weight / np.average(rarity, weights=counts[kept])).astype(np.float32)
    inputs = sparse.hstack([rows.grams[:, kept] * rarity, sparse.csr_array(rows.dense)], "csr")
    fitted = LogisticRegression(C=freedom, max_iter=300, tol=3e-4).fit(inputs, labels)
    grams = np.zeros((BUCKETS, len(fitted.coef_)))
    grams[kept] = fitted.coef_.T[: len(kept)] * rarity[:, None]
    return Head(grams, fitted.coef_.T[len(kept) :], fitted.intercept_)


def fit_gravity(rows: Rows, mail: np.ndarray, grave: np.ndarray, key: np.ndarray) -> Head:
    """Fit a head that scores sentences, when the labels belong to whole mails.

    For each sentence, `mail` numbers its mail, `grave` says if that has high stakes, and `key` if
    the sentence is marked as the reason. In a grave mail with no mark, every sentence counts as
    grave at first; then only the two that this first head scores highest.
    """
    unmarked = grave & ~np.isin(mail, mail[key])
    used = np.flatnonzero(~grave | key | unmarked)
    scores = fit(rows[used], grave[used], freedom=1.0).scores(rows)[:, 0]
    chosen = ~grave | key
    for number in np.unique(mail[grave]):
        own = np.flatnonzero(mail == number)
        chosen[own[np.argsort(-scores[own])[: 2 if unmarked[own[0]] else 1]]] = True
    used = np.flatnonzero(chosen)
    return fit(rows[used], grave[used])


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """The factor on held-out scores that makes their probabilities truest."""
    rows = np.arange(len(labels))
    factors = np.linspace(0.4, 2.5, 43)
    return max(factors, key=lambda factor: np.log(softmax(scores * factor)[rows, labels]).sum())
