"""Sorts the driver's errors by what the caller does next. The code stays, the trace goes."""

import re

from clickhouse_connect.driver import exceptions

from devstats.errors import DevstatsError, Fatal, Missing, Refused, Transient

NO_SUCH_OBJECT = {"UNKNOWN_DATABASE", "UNKNOWN_TABLE"}
BAD_LOGIN = {"AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "UNKNOWN_USER", "WRONG_PASSWORD"}
BAD_SETUP = {
    "ACCESS_DENIED",
    "BAD_ARGUMENTS",
    "CLUSTER_DOESNT_EXIST",
    "NO_ELEMENTS_IN_CONFIG",
    "NO_SUCH_COLUMN_IN_TABLE",
    "NO_ZOOKEEPER",
    "SETTING_CONSTRAINT_VIOLATION",
    "SYNTAX_ERROR",
    "UNKNOWN_FUNCTION",
    "UNKNOWN_IDENTIFIER",
    "UNKNOWN_SETTING",
}
# Only errors that a row's own values can cause: anything else must never become a dead letter.
BAD_DATA = {
    "ARGUMENT_OUT_OF_BOUND",
    "CANNOT_PARSE_DATETIME",
    "CANNOT_PARSE_ESCAPE_SEQUENCE",
    "CANNOT_PARSE_UUID",
    "DECIMAL_OVERFLOW",
    "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO",
    "TOO_LARGE_STRING_SIZE",
    "VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE",
    "VIOLATED_CONSTRAINT",
}


def translate(error: exceptions.Error, address: str | None) -> DevstatsError:
    text = str(error)
    server = f"ClickHouse at {address or _address_in(text)}"
    said = text.split("DB::Exception: ")[-1].splitlines()[0][:300]
    cause = f"{said} (code {error.code})"
    if error.name in NO_SUCH_OBJECT:
        return Missing(f"{server}: {cause}\nRun `devstats migrate`, or check DEVSTATS_DATABASE.")
    if error.name in BAD_LOGIN or re.search(r"HTTP status 40[13]", text):
        return Fatal(f"{server} refused the login. Check the user and the password.")
    if error.name in BAD_DATA:
        # Without the row's number and values, like refusals share one reason.
        gist = re.split(r" at row \d|: while executing|: \(", said)[0]
        return Refused(f"ClickHouse: {gist} ({error.name})")
    if error.name in BAD_SETUP or isinstance(error, exceptions.ProgrammingError):
        return Fatal(f"{server}: {cause}\nCheck the user's grants and profile, and the server.")
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return Fatal(f"{server} has a certificate that is not trusted. Set ca_cert.")
    if error.code is None:
        return Transient(f"{server} does not answer. Check the address and that the server is up.")
    return Transient(f"{server}: {cause}")


def _address_in(text: str) -> str:
    found = re.search(r"https?://[^\s)]+", text)
    return found[0] if found else "the given address"
