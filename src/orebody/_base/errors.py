"""The errors and the warning that orebody raises on purpose."""


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause and the fix."""


class LimitError(RuntimeError):
    """The work would pass a stated limit. The message names the ways out."""


class OrebodyWarning(UserWarning):
    """The result is what was asked for, but probably not what was wanted."""
