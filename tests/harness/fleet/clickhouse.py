"""Debian's clickhouse-server on loopback, with its data in a folder of the test's own."""

import http.client
import re
import subprocess
from pathlib import Path

from ..debian import command_of
from ..process import free_port, port_is_open, wait_for

CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <path>{folder}/data/</path>
  <timezone>{timezone}</timezone>
  <mark_cache_size>67108864</mark_cache_size>
  <keep_alive_timeout>3</keep_alive_timeout>
  <users_config>config.xml</users_config>
  <profiles><default/><reader><readonly>1</readonly></reader></profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/><profile>default</profile>{access}</default>
    <writer><password>writer's secret</password><profile>default</profile>{access}</writer>
    <reader><password>reader's secret</password><profile>reader</profile>{access}</reader>
  </users>
  <remote_servers>
    <fleet>{shards}</fleet>
    <mirrored><shard>{replicas}</shard></mirrored>
  </remote_servers>
</yandex>
"""
ACCESS = "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
REPLICA = "<replica><host>127.0.0.1</host><port>{}</port></replica>"
SHARD = f"<shard>{REPLICA}</shard>"
SERVER = "/usr/sbin/clickhouse-server"
LONG_AGO = 10**9


def server_command():
    """Debian 13 has no ClickHouse."""
    return [SERVER] if Path(SERVER).exists() else command_of("clickhouse-server", SERVER)


class ClickHouse:
    def __init__(self, spawn, folder):
        self._spawn = spawn
        self._process = None
        self.folder = folder
        self.port, self.tcp_port = free_port(), free_port()
        self.host = f"127.0.0.1:{self.port}"

    def configure(self, cluster):
        """Its time zone is far from UTC, which kprof's days and times must not depend on."""
        self.folder.mkdir(parents=True)
        (self.folder / "config.xml").write_text(CONFIG.format(
            **vars(self), timezone="Pacific/Auckland", access=ACCESS,
            replicas="".join(REPLICA.format(server.tcp_port) for server in cluster),
            shards="".join(SHARD.format(server.tcp_port) for server in cluster)))

    def start(self):
        with open(self.folder / "log", "a") as log:
            self._process = self._spawn(*server_command(), "--config-file=config.xml",
                                        cwd=self.folder, stdout=log, stderr=subprocess.STDOUT)
        wait_for(self._is_ready, "ClickHouse to start")

    def _is_ready(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        return port_is_open(self.port) and port_is_open(self.tcp_port)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def url(self, database, parameters=""):
        return f"clickhouse://{self.host}/{database}{parameters}"

    def sql(self, statement):
        """The answer's rows, as lists of strings."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        try:
            connection.request("POST", "/", statement.encode())
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        assert response.status == 200, f"{statement}\n{text}"
        return [line.split("\t") for line in text.splitlines()]

    def number(self, statement):
        return int(self.sql(statement)[0][0])

    def drop_partition(self, table, partition):
        self.sql(f"ALTER TABLE {table} DROP PARTITION {partition}")


def start_cluster(spawn, folder, shards):
    """Servers that are each a shard of the cluster `fleet`, and also serve on their own.

    In the cluster `mirrored` they are replicas of one shard.
    """
    cluster = [ClickHouse(spawn, folder / f"clickhouse-{number}") for number in range(shards)]
    for server in cluster:
        server.configure(cluster)
        server.start()
    return cluster


def backdate_migration(server, database):
    """Waits for schema 2, and spares the minute that kprof then waits for earlier inserts."""
    wait_for(lambda: server.number(f"EXISTS TABLE {database}.schema_2"), "the migration", 600)
    if server.number(f"SELECT toUInt64(since) FROM {database}.schema_2") == LONG_AGO:
        return
    server.sql(f"CREATE VIEW {database}.backdated AS SELECT toDateTime({LONG_AGO}) AS since")
    server.sql(f"RENAME TABLE {database}.schema_2 TO {database}.dated, "
               f"{database}.backdated TO {database}.schema_2")
    server.sql(f"DROP TABLE {database}.dated")


def roll_up(kprof, url, database, servers):
    """Runs `kprof rollup`, and returns the number of windows that it tells of."""
    running = kprof.start("rollup", url)
    for server in servers:
        backdate_migration(server, database)
    assert running.process.wait(600) == 0, running.stderr
    return int(re.search(r"rolled up (\d+) window", running.stderr)[1])
