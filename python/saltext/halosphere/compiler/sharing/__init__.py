"""Records what a render reads, so that the engine can share it among objects that agree on all of that."""
