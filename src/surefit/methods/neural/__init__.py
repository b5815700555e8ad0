"""Training networks in PyTorch. Only `plan` may be imported where PyTorch is absent."""
