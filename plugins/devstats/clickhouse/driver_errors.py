"""Sorts the driver's errors by what the caller does next. The code stays, the trace goes."""

import re
from http import HTTPStatus

from clickhouse_connect.driver import exceptions

from devstats.errors import DevstatsError, Fatal, Missing, Refused, TooLarge, Transient

NO_SUCH_OBJECT = {"UNKNOWN_DATABASE", "UNKNOWN_TABLE"}
BAD_LOGIN = {"AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "UNKNOWN_USER", "WRONG_PASSWORD"}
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
# Errors of a server that is busy, short of something, or out of touch with its disks or replicas.
# Any other error of the server's would come again, however often the statement was sent.
CAN_PASS = re.compile(
    "TOO_MANY_(PARTS|SIMULTANEOUS|MUTATIONS|UNAVAILABLE)|TOO_FEW_LIVE|TIMEOUT|DEADLOCK|OVERLOADED"
    "|MEMORY|NOT_ENOUGH_SPACE|QUOTA_EXCEEDED|READ_ONLY|KEEPER|REPLICA|QUORUM|UNKNOWN_STATUS"
    "|NETWORK|SOCKET|CONNECTION|DNS_ERROR|S3_ERROR|AZURE_BLOB|NO_FREE|CANNOT_SCHEDULE|UNFINISHED"
    "|ABORTED|CANCELLED|TEMPORARILY|NOT_INITIALIZED|TABLE_IS_(BEING|DROPPED)|CANNOT_ASSIGN_ALTER"
    "|CANNOT_(OPEN|WRITE|READ|FSYNC|CLOSE)|UNEXPECTED_END_OF_FILE|(POCO|STD)_EXCEPTION"
)
PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
REFUSAL = "ClickHouse: "
"""How the reason of a dead letter begins if the server refused its row."""


class NotClickHouse(exceptions.Error):
    """An HTTP 200 that lacks what ClickHouse's own answer would have."""


def translate(error: exceptions.Error, address: str | None) -> DevstatsError:
    text = str(error)
    server = f"ClickHouse at {address or _address_in(text)}"
    if isinstance(error, NotClickHouse) or "Unexpected response to server version" in text:
        detail = text if isinstance(error, NotClickHouse) else ""
        return Transient(
            f"{server} answered HTTP 200, but not as ClickHouse does{detail}. "
            "Check the address, and any proxy in front of the server."
        )
    if error.name or error.code:
        return _of_the_server(error, server)
    if status := re.search(r"HTTP status (\d+)", text):
        return _of_a_proxy(int(status[1]), server)
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return Fatal(
            f"{server} has a certificate that is not trusted. Add ?ca_cert=FILE to the URL, "
            'or {"client_kwargs": {"ca_cert": "FILE"}} to the Extra of the Airflow connection.'
        )
    if isinstance(error, exceptions.ProgrammingError):
        return Fatal(f"{server}: {text}")
    return Transient(f"{server} does not answer. Check the address and that the server is up.")


def _of_the_server(error: exceptions.Error, server: str) -> DevstatsError:
    said = str(error).split("DB::Exception: ")[-1].splitlines()[0][:300]
    cause = f"{server}: {said} (code {error.code})"
    if error.name in NO_SUCH_OBJECT:
        name = re.search(r"['`]([\w.`-]+)['`]|(?:Table|Database) (\S+)", said)
        what = (name[1] or name[2]).replace("`", "") if name else "that devstats needs"
        return Missing(
            f"{server} has no {'table' if error.name == 'UNKNOWN_TABLE' else 'database'} {what}."
            "\nRun `devstats migrate`, or check DEVSTATS_DATABASE."
        )
    if error.name in BAD_LOGIN:
        return Fatal(f"{server} refused the login. Check the user and the password.")
    if error.name in BAD_DATA:
        # Without the row's number and values, like refusals share one reason.
        gist = re.split(r" at row \d|: while executing|: \(", said)[0]
        return Refused(f"{REFUSAL}{gist} ({error.name})")
    if error.name == "ACCESS_DENIED":
        return Fatal(f"{cause}\nGrant that privilege.")
    if not error.name or CAN_PASS.search(error.name):
        return Transient(cause)
    return Fatal(f"{cause}\nCheck the server's version, and the user's profile.")


def _of_a_proxy(status: int, server: str) -> DevstatsError:
    phrase = next((f" {known.phrase}" for known in HTTPStatus if known == status), "")
    answer = f"{server}, or a proxy in front of it, answered HTTP {status}{phrase}."
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return TooLarge(f"{answer} Raise its limit on a request's body above the largest record.")
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Fatal(f"{answer} It refused the login: check the user and the password.")
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in PASSING_STATUSES:
        return Transient(answer)
    return Fatal(f"{answer} Check the address and the proxy.")


def _address_in(text: str) -> str:
    found = re.search(r"\(for url (https?://[^\s)]+)\)$|(https?://[^\s)]+)", text)
    return found[1] or found[2] if found else "the given address"
