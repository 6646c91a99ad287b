"""Registers the page when `plugins/` is copied into an Airflow instead of installed."""

from devstats.airflow.plugin import DevstatsPlugin

__all__ = ["DevstatsPlugin"]
