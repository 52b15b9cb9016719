"""HDR clips to SDR, frame by frame."""
