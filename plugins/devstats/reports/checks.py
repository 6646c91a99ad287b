"""What the doctor found."""

from devstats.doctor import Result
from devstats.reports.blocks import Block, Table


def of_doctor(results: list[Result]) -> list[Block]:
    rows = [[result.check, result.state, result.detail] for result in results]
    return [Table("", ["Check", "State", "Detail"], rows)]
