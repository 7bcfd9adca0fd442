"""What `doctor` and `purge` need from Salt, whether or not the engine runs."""
