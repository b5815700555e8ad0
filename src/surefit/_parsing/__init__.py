"""Single values as people write them: numbers, dates, truth values and gaps."""
