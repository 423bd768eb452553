"""Agents, their stores, and the servers that they push to."""

from .agent import Agent
from .clickhouse import ClickHouse, start_cluster
from .pyroscope import Pyroscope
from .store import Store

__all__ = ["Agent", "ClickHouse", "Pyroscope", "Store", "start_cluster"]
