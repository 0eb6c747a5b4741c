"""The normal model in PyMC against the reference answers: python studies/pymc_reference.py [PATTERN ...]"""

import sys

from peers import ReferenceCase, pymc_model, reference_answers, reference_folder

from bayeslr import PymcLikelihood
from bayeslr.evidence.weigh import weigh_briefly
from bayeslr.types import Problem

PROBLEMS: tuple[Problem, ...] = ("common", "specific")
PRECISION = 0.015

if __name__ == "__main__":
    answers, patterns = reference_answers(), sys.argv[1:] or ["panes-*", "synthetic-1d-*"]
    print("| case | problem | answer | log10 BF | its error | miss | answer's SD | log10 SD | warnings |")
    print("|---" * 9 + "|")
    for folder in (folder for pattern in patterns for folder in sorted(reference_folder().glob(pattern))):
        for problem in PROBLEMS:
            model, answer = pymc_model(ReferenceCase.read(folder), problem), answers[folder.name][problem]
            likelihood = PymcLikelihood(model, m1="m1", m2="m2", problem=problem)
            result = weigh_briefly(likelihood, precision=PRECISION, draws=1024, rng=1)
            kind = {True: "inf", False: "finite", None: ""}[answer.get("lr_sd_is_infinite")]
            numbers = answer["log10_bf"], result.log10_bf, result.log10_bf_mcse
            cells = [
                *(f"{number:.3f}" for number in (*numbers, result.log10_bf - answer["log10_bf"])),
                str(answer.get("log10_lr_sd", kind)),
                f"{result.log10_lr_sd:.2f}",
                " ".join(result.warnings),
            ]
            print(f"| {folder.name} | {problem} | {' | '.join(cells)} |", flush=True)
