"""What itemsets and sequences share: vocabularies, thresholds and pattern stores."""
