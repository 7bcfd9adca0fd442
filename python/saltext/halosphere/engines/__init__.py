"""The module that `engines: [halosphere]` starts."""
