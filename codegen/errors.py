"""The two ways in which a step fails. Each maps to one exit code."""


class CodegenError(Exception):
    """A failure whose message is meant for the user."""

    exit_code = 1


class CheckError(CodegenError):
    """A check ran and failed: a mismatch, an unmet tolerance, a program too large, a dead link."""


class InputError(CodegenError):
    """A file, setting or argument is wrong. The message names the cause and the remedy."""

    exit_code = 2
