"""Which candidate next. A strategy is a generator that reads the scores from the board."""
