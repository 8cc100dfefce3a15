"""What fuzzy c-means and Gaussian mixtures share: rows belong to every cluster by degrees."""
