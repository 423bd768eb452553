"""Agents, their stores, and the servers that they push to."""

from .agent import QUICK, Agent
from .clickhouse import ClickHouse, start_cluster
from .otlp import OtlpReceiver
from .pyroscope import Pyroscope
from .store import SmallDisk, Store, rfc3339

__all__ = [
    "QUICK", "Agent", "ClickHouse", "OtlpReceiver", "Pyroscope", "SmallDisk", "Store", "rfc3339",
    "start_cluster",
]
