class PrefixsimError(ValueError):
    """Bad input, or a file that cannot be read or written. It names the place, the cause and the fix."""

    __module__ = "prefixsim"
