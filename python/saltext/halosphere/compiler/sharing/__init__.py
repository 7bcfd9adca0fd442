"""Records what a render reads, so that the engine can share it among the objects that agree on all of that."""
