"""One model of the system's health, for `status`, the watchdog and the page."""
