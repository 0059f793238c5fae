"""Choose the thresholds from held-out probabilities, and print the figures that they give."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from postwicket.triage.classifier.decision import Decision, Evidence, decide
from postwicket.triage.classifier.records import ACTIONS, Limits, Opinion
from training.corpus import Example

# Each threshold is the most cautious one that reaches its aim.
NEEDLESS_ESCALATIONS = 0.085  # The share of ordinary mail that may be escalated.
ROUTINE_FILED = 0.77
QUESTIONS_SEEN = 0.80
FILE_FROM, REPLY_FROM = 0.6, 0.45


def choose_and_print(
    examples: Sequence[Example], known: Sequence[Evidence], chances: np.ndarray
) -> Limits:
    truth = np.array([example.action for example in examples])

    def decisions(limits: Limits) -> list[Decision]:
        opinions = (
            Opinion(dict(zip(ACTIONS, row, strict=True)), {"money": 1.0}, {}, {}, limits, b"")
            for row in chances.tolist()
        )
        return list(map(decide, known, opinions))

    def share(limits: Limits, action: str, among: np.ndarray) -> float:
        return np.mean(np.array([each.action for each in decisions(limits)])[among] == action)

    def least(enough) -> float:
        return next((n / 200 for n in range(1, 100) if enough(n / 200)), 0.5)

    ordinary, routine, questions = truth != "escalate", truth == "file", truth == "reply"
    escalate = least(
        lambda x: share(Limits(x, 0, 1, 0, 1), "escalate", ordinary) <= NEEDLESS_ESCALATIONS
    )
    file_risk = least(
        lambda x: share(Limits(escalate, x, FILE_FROM, 0, 1), "file", routine) >= ROUTINE_FILED
    )
    reply_risk = least(
        lambda x: share(Limits(escalate, 0, 1, x, REPLY_FROM), "reply", questions) >= QUESTIONS_SEEN
    )
    limits = Limits(escalate, file_risk, FILE_FROM, reply_risk, REPLY_FROM)
    print(limits)
    decided = decisions(limits)
    english = np.array([example.language == "en" for example in examples])
    actions = np.array([each.action for each in decided])
    print_confusion("All mail", truth, actions)
    print_confusion("Not English", truth[~english], actions[~english])
    print_calibration(np.array([each.confidence for each in decided]), actions == truth)
    return limits


def print_confusion(title: str, truth: Sequence[str], decided: Sequence[str]) -> None:
    counts = Counter(zip(truth, decided, strict=True))
    print(f"\n| {title} ({len(truth)}) | {' | '.join(ACTIONS)} |\n|---|--:|--:|--:|--:|")
    for label in ACTIONS:
        print(f"| {label} | {' | '.join(str(counts[label, action]) for action in ACTIONS)} |")


def print_calibration(confidence: np.ndarray, right: np.ndarray) -> None:
    print("\n| Confidence | Mails | Mean confidence | Right |\n|---|--:|--:|--:|")
    bands = np.minimum((confidence * 5).astype(int), 4)
    for band in np.unique(bands):
        own = bands == band
        figures = f"{own.sum()} | {confidence[own].mean():.0%} | {right[own].mean():.0%}"
        print(f"| {band / 5:.1f} to {(band + 1) / 5:.1f} | {figures} |")
