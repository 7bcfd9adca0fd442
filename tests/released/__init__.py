"""What release 0.1.0 (commit fb15e0c) wrote and offered. `make.py` made all here that is not Python."""
