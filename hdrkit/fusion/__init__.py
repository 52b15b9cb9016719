"""An exposure bracket to radiance, by TransU-Fusion."""
