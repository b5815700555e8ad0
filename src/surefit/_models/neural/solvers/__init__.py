"""Training networks. `pytorch` and `convnet` may be imported only where PyTorch is installed."""
