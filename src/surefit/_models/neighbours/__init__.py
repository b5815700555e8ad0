"""Methods that look up nearby training rows: nearest neighbours, Nadaraya-Watson and LOESS."""
