"""How hdrkit tells its caller about problems: one exception, and notices through `logging`."""

import logging

notices = logging.getLogger("hdrkit")


class HdrkitError(Exception):
    """A problem that the user can mend. The message names the cause and, where there is one, the file."""
