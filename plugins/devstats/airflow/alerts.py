"""Alerts go to the log, and to the notifier that `DEVSTATS_NOTIFIER` names."""

import copy
from pkgutil import resolve_name

from devstats.runtime.environment import read_environment
from devstats.runtime.logs import log


def alert(kind: str, text: str) -> None:
    settings = read_environment()
    message = f"devstats: {text} Runbook: {settings.runbook_url}#{kind}"
    log.warning("%s", message)
    if notifier := settings.notifier:
        # A notifier renders its arguments in place, as Jinja. So each alert gets a new one, and
        # its text travels in the context, where it stays text.
        resolve_name(notifier.import_path)(**copy.deepcopy(notifier.kwargs))({"alert": message})
