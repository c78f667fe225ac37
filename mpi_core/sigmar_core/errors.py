"""The error of a job whose fault lies in what the user gave."""


class BadData(Exception):
    """The message names the file or setting, and the cure. The command line exits with 2."""
