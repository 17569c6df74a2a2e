"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """Input of which nothing is usable. The message is one line: the file, the cause and the remedy."""


def is_fault_of(path: object, error: Exception) -> bool:
    """Whether other files could still work, which they can't if the model, an encoder or the device is at fault."""
    return isinstance(error, InputError) and str(error).startswith(f"{path}:")
