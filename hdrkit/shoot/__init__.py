"""From files and folders to finished files: what belongs together, where it goes, and doing it all in one run."""
