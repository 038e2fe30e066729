import sys

from experiments.benchmark import commands, features, gradients, learners, loops, solvers
from experiments.benchmark.harness import compare

if __name__ == "__main__":
    parts = loops, learners, solvers, gradients, features, commands
    for case in (case for part in parts for case in part.CASES):
        if any(word in case.name for word in sys.argv[1:] or [""]):
            compare(case)
