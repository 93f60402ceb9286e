"""Reading fitted scikit-learn estimators into graphs."""
