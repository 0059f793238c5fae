"""The trained model: linear heads over the features, whose weights are in data/weights.npz.

One head reads the mail as a whole, another finds its gravest sentence, and a third weighs the
two. training/train.py fits them.
"""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import TypeVar

import numpy as np

from postwicket.triage.classifier import features
from postwicket.triage.classifier.encoder import Encoder, Floats
from postwicket.triage.classifier.features import Buckets, Features
from postwicket.triage.classifier.records import (
    ACTIONS,
    CATEGORIES,
    STAKES,
    URGENCIES,
    Limits,
    Mail,
    Opinion,
)
from postwicket.triage.classifier.sentences import Sentence

_T = TypeVar("_T")

PROBE = "The encoder that these weights were trained with."


class WrongEncoderError(Exception):
    """The encoder's vectors would mean nothing to our weights."""


class Model:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        with files(__package__).joinpath("data/weights.npz").open("rb") as source:
            stored = np.load(source, allow_pickle=False)
            self._weights: Mapping[str, Floats] = {k: stored[k].astype(np.float32) for k in stored}
        self._limits = Limits(*self._weights["limits"].tolist())
        probe, expected = self.embed([PROBE])[0], self._weights["probe"]
        if probe.shape != expected.shape or probe @ expected < 0.9:
            raise WrongEncoderError

    def embed(self, texts: Sequence[str]) -> Floats:
        vectors = [self._encoder.vector(self._encoder.tokens(text)) for text in texts]
        return np.array(vectors, dtype=np.float32) if vectors else np.zeros((0, 384), np.float32)

    def opinion(self, mail: Mail, said: Sequence[Sentence]) -> Opinion:
        # Every sentence is scored by its words, so that a late one can be among those encoded.
        grams = {sentence.text: features.sentence_grams(sentence) for sentence in said}
        ranked = sorted(said, key=lambda sentence: -self._head("skim", grams[sentence.text])[0])
        seen = features.extract(mail, said, ranked, self._encoder)
        gravity = [
            self._head("sentence", grams[sentence.text], meaning)[0]
            for sentence, meaning in zip(seen.sentences, seen.meanings, strict=True)
        ]
        whole = whole_of(seen)
        evidence = evidence_of(seen, self._head("action", seen.grams, whole), np.array(gravity))
        action = evidence @ self._weights["verdict.dense"] + self._weights["verdict.bias"]
        return Opinion(
            action=_chances(ACTIONS, action),
            stakes=_chances(STAKES, self._head("stakes", seen.grams, whole)),
            category=_chances(CATEGORIES, self._head("category", seen.grams, whole)),
            urgency=_chances(URGENCIES, self._head("urgency", seen.grams, whole)),
            limits=self._limits,
            vector=seen.opening.astype("<f4").tobytes(),
        )

    def _head(self, name: str, grams: Buckets, dense: Floats | None = None) -> Floats:
        weights = self._weights
        scores: Floats = weights[f"{name}.grams"][grams].sum(axis=0) * gram_value(grams)
        if dense is not None:
            scores += dense @ weights[f"{name}.dense"]
        return scores + weights[f"{name}.bias"]


def gram_value(grams: Buckets) -> float:
    """What each n-gram counts for, so that a long text weighs as much as a short one."""
    return float((len(grams) + 10) ** -0.5)


def whole_of(seen: Features) -> Floats:
    return np.concatenate([seen.opening, seen.meanings.mean(axis=0), seen.flags * 0.25])


def evidence_of(seen: Features, whole: Floats, gravity: Floats) -> Floats:
    """The last head's input: the scores of the whole, of the two gravest sentences, and flags."""
    second, first = np.sort(gravity)[-2:] if len(gravity) > 1 else (gravity[0], gravity[0])
    bulk = seen.flags[0]
    return np.concatenate([whole, [first, second, first * bulk], seen.flags[:4]], dtype=np.float32)


def _chances(names: Sequence[_T], scores: Floats) -> dict[_T, float]:
    odds = np.exp(scores - scores.max())
    return dict(zip(names, (odds / odds.sum()).tolist(), strict=True))
