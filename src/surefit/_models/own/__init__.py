"""A user's own scikit-learn estimator as a method."""
