"""The parts of k-means: sums, Lloyd steps, seeding and the search beyond them."""
