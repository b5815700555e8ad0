"""Boosted trees: AdaBoost, LightGBM, XGBoost and CatBoost."""
