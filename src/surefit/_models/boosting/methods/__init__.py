"""The boosting methods: what to try, and how to train it."""
