"""The assignment step of k-means: each row's nearest centre, exactly."""
