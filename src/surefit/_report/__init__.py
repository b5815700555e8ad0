"""The summary and the HTML report."""
