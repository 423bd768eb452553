"""Large inputs that several benchmarks make up: folded stacks, perf maps and fleets."""

import random

PUSHED_HOSTS = 10  # between them they run every service of tests/bench/fleet.c


def write_walks(path, count, seed=1):
    """Distinct walks through one call graph, so that stacks share their roots as real ones do."""
    graph, chance = random.Random(0), random.Random(seed)
    names = [f"ns{n % 40}::fn{n}" for n in range(5000)]
    callees = [graph.sample(range(len(names)), 4) for _ in names]
    stacks = {}
    while len(stacks) < count:
        walk = [0]
        for step in chance.choices(range(4), (70, 18, 8, 4), k=chance.randint(8, 32)):
            walk.append(callees[walk[-1]][step])
        stacks[";".join(names[n] for n in walk)] = int(chance.paretovariate(1.5))
    path.write_text("".join(f"app;{stack} {value}\n" for stack, value in stacks.items()))
    return path


def write_branches(path, count, seed=1):
    """Distinct stacks of 10 to 50 frames, of a tenth as many functions. Each forks off the last."""
    dice = random.Random(seed)
    names = [f"module_{number % 97}::function_{number}" for number in range(count // 10)]
    stack = ["app", "main"]
    with open(path, "w") as out:
        for _ in range(count):
            del stack[max(2, len(stack) - int(dice.expovariate(0.15)) - 1):]
            stack += dice.choices(names, k=max(1, dice.randint(10, 50) - len(stack)))
            del stack[50:]
            print(";".join(stack), dice.randint(1, 99), file=out)
    return path


def write_perf_map(path, ranges):
    """`ranges` are pairs of an offset from 7f0000000000 and a size."""
    with open(path, "w") as out:
        out.writelines(f"{0x7f0000000000 + offset:x} {size:x} JS:*handler{n} /srv/routes.js:{n}\n"
                       for n, (offset, size) in enumerate(ranges))
    return path


def methods_in(slots):
    """Ranges for write_perf_map() that overlap only if their slots are equal."""
    return ((slot * 0x100, 0xe0) for slot in slots)


def insert_copies(server, database, table, copies, changed, where="1"):
    """Copies of the rows that add_hosts() found, numbered `n`. Pushing would take too long."""
    names = [name for name, *_ in server.sql(f"DESCRIBE TABLE {database}.{table}")]
    server.sql(f"INSERT INTO {database}.{table} SELECT "
               f"{', '.join(changed.get(name, name) for name in names)} "
               f"FROM (SELECT * FROM default.{database}_{table} WHERE {where}) "
               f"ARRAY JOIN range({copies}) AS n SETTINGS max_block_size = 100")


def add_hosts(server, database, copies):
    """Replaces each pushed host with copies. Each insert is one large part, as after merges."""
    changed = {"host": "concat(host, '-', toString(n))",
               "interval_id": "cityHash64(interval_id, n)",
               "labels_id": "cityHash64(labels_id, n)"}
    for table in ("intervals", "samples"):
        server.sql(f"CREATE TABLE default.{database}_{table} ENGINE = Log AS "
                   f"SELECT * FROM {database}.{table}")
        server.sql(f"TRUNCATE TABLE {database}.{table}")
        server.sql(f"SYSTEM STOP MERGES {database}.{table}")
    insert_copies(server, database, "intervals", copies, changed)
    for digit in range(10):
        insert_copies(server, database, "samples", copies, changed,
                      f"substring(service_name, 8, 1) = '{digit}'")
