"""Runners, which Salt finds through the `salt.loader` entry point."""
