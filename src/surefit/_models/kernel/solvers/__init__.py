"""The numerical work behind the kernel methods and estimators. It does not need scikit-learn."""
