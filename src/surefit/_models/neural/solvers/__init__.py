"""Training networks. Only `epochs` and `mlp` may be imported where PyTorch is absent."""
