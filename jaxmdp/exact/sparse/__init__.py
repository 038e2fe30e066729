"""Solvers for large `SparseMDP`s, in memory proportional to their entries."""
