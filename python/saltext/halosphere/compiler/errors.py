"""The one error that the compiler raises itself."""


class CompilerError(Exception):
    """Its text names the cause and the remedy, and is shown to the user as it is."""
