"""One file per family of predictors: what to try, and how to train it."""
