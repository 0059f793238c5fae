"""CPU time and memory of the triage classifier, by length of mail.

python -m bench.classifier
"""

import random
import resource
import time

from postwicket.triage.classifier import Classifier, Mail
from training import corpus


def main() -> None:
    classifier = Classifier.load(progress=True)
    if classifier.problem:
        raise SystemExit(classifier.problem)
    mails = [example.mail for example in corpus.load()]
    chance = random.Random(1)

    def of_length(letters: int) -> Mail:
        text = "\n\n".join(mail.text for mail in chance.choices(mails, k=letters // 100))
        return Mail("sam@example.net", "Notes", text[:letters], False, {})

    loads = {"training mail": chance.sample(mails, 300)}
    for letters in (1000, 5000, 50_000, 500_000):
        loads[f"{letters:,} characters"] = [of_length(letters) for _ in range(20)]
    for name, load in loads.items():
        start = time.process_time()
        for mail in load:
            classifier.assess(mail)
        print(f"{name}: {(time.process_time() - start) / len(load) * 1000:.1f} ms of CPU a mail")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB (Linux)")


if __name__ == "__main__":
    main()
