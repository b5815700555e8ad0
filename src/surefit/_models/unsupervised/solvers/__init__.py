"""The numerical work of learning without a target."""
