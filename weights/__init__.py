"""The trained networks. This folder is installed as `hdrkit.weights`."""
