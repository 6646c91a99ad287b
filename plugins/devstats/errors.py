"""Expected failures, named for what the caller does next. Each message gives cause and fix."""


class DevstatsError(Exception):
    """Any failure that an operator can act on without a traceback."""

    exit_code = 1


class Transient(DevstatsError):
    """A server is unreachable or busy: try again."""


class Refused(DevstatsError):
    """The server will never take this data: find the record and dead-letter it."""


class Fatal(DevstatsError):
    """Trying again cannot help: stop."""


class BadUsage(Fatal):
    """The request or a setting is wrong."""

    exit_code = 2


class Missing(Fatal):
    """A topic or a table does not exist."""


class NotFound(Fatal):
    """Nothing that is stored matches a look-up."""


class Unfit(Fatal):
    """A table exists, but the guarantee would not hold in it."""


class TooLarge(Fatal):
    """A proxy refuses a request of this size: send a smaller one."""


class Changed(Fatal):
    """The topic, the table or the mapping is no longer the one that reading began with."""


class RecordsLost(Changed):
    """The log dropped records before a live consumer had read them."""


class GroupTaken(BadUsage):
    """Another database commits to the consumer group."""


class Blocked(DevstatsError):
    """Another run holds the lease, or the gate is closed: wait."""

    exit_code = 3


class Stopped(DevstatsError):
    """The process was asked to stop before the work was done."""

    def __init__(self) -> None:
        super().__init__("Stopped before the end. What was stored is committed.")
