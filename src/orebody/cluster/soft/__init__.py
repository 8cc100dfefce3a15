"""What fuzzy c-means and Gaussian mixtures share: EM passes over tiles of rows."""
