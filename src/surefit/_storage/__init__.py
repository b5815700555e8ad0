"""Plain data to and from bytes: the codec and the zip that holds it."""
