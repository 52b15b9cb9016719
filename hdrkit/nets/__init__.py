"""The two papers' networks. Tensors are (batch, channel, height, width)."""
