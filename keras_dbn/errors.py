"""The errors that a user can put right. The command line shows them without a traceback."""


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message gives the cause and the remedy."""


class TrainingFailed(RuntimeError):
    """Training diverged or collapsed. The message names the layer and the setting to change."""
