"""The error that a user can put right."""


class UserError(Exception):
    """Its message names the cause and the cure; commands print it and exit with status 2."""
