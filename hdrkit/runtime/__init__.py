"""Running the networks: on which device, from which files, and on how many threads."""
