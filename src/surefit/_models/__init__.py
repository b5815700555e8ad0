"""The families of models. Each has its methods, its solvers and its predictors."""
