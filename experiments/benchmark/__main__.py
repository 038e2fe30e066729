import sys

from experiments.benchmark import gradients, learners, loops, solvers
from experiments.benchmark.harness import compare

if __name__ == "__main__":
    for case in (*loops.CASES, *learners.CASES, *solvers.CASES, *gradients.CASES):
        if any(word in case.name for word in sys.argv[1:] or [""]):
            compare(case)
