"""The passes over the rows that the solvers make."""
