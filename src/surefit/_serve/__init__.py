"""A model behind HTTP: predictions and explanations as JSON, and a form for one row."""
