"""The tables and sentences that both fronts show. Nothing here knows a terminal or HTML."""
