"""`tune=True`: building a model step by step, and keeping what cross-validation confirms."""
