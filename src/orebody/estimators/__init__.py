"""scikit-learn estimators over the clustering and regression functions."""
