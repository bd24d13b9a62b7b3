"""Errors that a user can act on. The command line shows them without a traceback."""


class LipsplitError(Exception):
    """The message names the file or setting at fault, and the cause."""


class InputError(LipsplitError):
    """A recording or a data set is missing or unusable."""


class OutputError(LipsplitError):
    """Results cannot be written where they were asked for."""


class ModelError(LipsplitError):
    """Weights are missing, or are not what they were asked to be."""


class ConfigError(LipsplitError):
    """A setting is unknown, out of range, or at odds with an earlier run."""
