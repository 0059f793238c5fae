"""Fit the screen's model of wording, and print its cross-validated score.

python -m bench.screen_wording FOLDER

FOLDER has the SpamAssassin public corpus; files with "ham" in their path are read. The orders and
near misses are in bench/screen_wording.txt.
"""

import json
import math
import random
import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from postwicket.mail.read import read
from postwicket.mail.screen import sieve, wording
from postwicket.mail.screen.grammar import parse

HERE = Path(__file__).parent
MODEL = HERE.parent / "src/postwicket/mail/data/screen_wording.json"
BIAS, RATE, DECAY, EPOCHS, FOLDS = -3.0, 0.04, 0.02, 10, 4
features = cache(wording.features)


def windows_of(text: str) -> list[list[str]]:
    found = wording.windows(parse(text))
    return [sorted(name for clue in clues for name in features(clue)) for _, _, clues in found]


def best(weights: dict, windows: list[list[str]]) -> tuple[float, list[str]]:
    return max((BIAS + sum(map(weights.__getitem__, window)), window) for window in windows)


def fit(written: list, ham: list, known: set[str]) -> dict[str, float]:
    """Logistic regression on each text's likeliest window, averaged over the later epochs."""
    weights, mean, rng = defaultdict(float), defaultdict(float), random.Random(1)
    hard = rng.sample(ham, len(ham) // 4)
    for epoch in range(EPOCHS):
        if epoch in (2, 5):  # Most ordinary mail is plainly so, and teaches nothing more.
            hard = sorted(ham, key=lambda windows: -best(weights, windows)[0])[:500]
        cases = written * 2 + [(False, windows) for windows in hard]
        rng.shuffle(cases)
        for order, windows in cases:
            score, window = best(weights, windows)
            if order and epoch < 2:
                window = max(windows, key=len)
            error = order - 1 / (1 + math.exp(-score))
            for name in known.intersection(window):
                weights[name] += RATE * (error - DECAY * weights[name])
        if epoch >= EPOCHS // 2:
            for name, weight in weights.items():
                mean[name] += weight / (EPOCHS - EPOCHS // 2)
    return defaultdict(float, {k: round(v, 2) for k, v in mean.items() if abs(v) >= 0.02})


def main() -> None:
    lines = (HERE / "screen_wording.txt").read_text("utf-8").splitlines()
    written = [(x[0] == "+", windows_of(x[2:].replace("\\n", "\n"))) for x in lines if x[0] != "#"]
    written = [(order, windows or [[]]) for order, windows in written]
    paths = sorted(path for path in Path(sys.argv[1]).rglob("*.txt") if "ham" in str(path))
    texts = (next(sieve.passages(read(path.read_bytes()).text or ""), [""])[0] for path in paths)
    ham = [windows for text in texts if (windows := windows_of(text))]
    in_written = Counter(name for _, windows in written for name in set().union(*windows))
    in_ham = Counter(name for windows in ham for name in set().union(*windows))
    # A word must be everyday English, or other languages would count as orders by themselves.
    known = {n for n, count in in_written.items() if count > 1 and (n[0] != "=" or in_ham[n] > 15)}
    ham = [[[name for name in window if name in known] for window in each] for each in ham]

    scores = defaultdict(list)
    for fold in range(FOLDS):
        rest = ([x for i, x in enumerate(xs) if i % FOLDS != fold] for xs in (written, ham))
        weights = fit(*rest, known)
        for order, windows in written[fold::FOLDS]:
            scores["orders" if order else "near misses"].append(best(weights, windows)[0])
        scores["ham"] += [best(weights, windows)[0] for windows in ham[fold::FOLDS]]
    for name, values in scores.items():
        over = {limit: sum(value >= limit for value in values) for limit in (0, 0.5, 1, 1.5, 2, 3)}
        print(f"{name}: of {len(values)}, at or above each log-odds: {over}")
    model = {name: weight for name, weight in fit(written, ham, known).items() if weight}
    MODEL.write_text(json.dumps(model | {"BIAS": BIAS}, indent=0, sort_keys=True) + "\n", "utf-8")


if __name__ == "__main__":
    main()
