"""Writers that are killed outright: every acknowledged commit stays, and the one under way is whole or absent."""

import itertools
import os
import random
import signal
import subprocess
import time
from collections import Counter

import pytest
import table_ledger as ledger
from table_audit import audit, reachable
from table_support import tuples

VERSIONS = (2, 3)
KILLS = int(os.environ.get("NILAS_TEST_KILLS", "16")) // len(VERSIONS)
# A writer that gets through them all before it is killed does not count.
STATEMENTS = 12
# Most of a statement's time passes before it stores anything, so kills are aimed at these signs of its progress.
SIGNS = {
    "data": lambda name: name.endswith((".parquet", ".puffin")),
    "manifests": lambda name: name.endswith(".avro"),
    "metadata": lambda name: name.endswith(".metadata.json"),
    "catalog": lambda name: name.startswith("catalog.db"),
}


def signs(folder, moment):
    """What changes when a writer reaches this moment."""
    if moment == "catalog":
        return {(folder / "catalog.db-journal").exists(), (folder / "catalog.db").stat().st_mtime_ns}
    return {name for _, _, names in os.walk(folder) for name in names if SIGNS[moment](name)}


def kill_during(lake, script, rng):
    """Runs the script, kills it somewhere in its first few statements, and returns how many it acknowledged."""
    command = [*lake.command, "--format", "jsonl", "-c", ";\n".join(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as writer:
        printed = b"".join(writer.stdout.readline() for _ in range(rng.randrange(3)))
        moment = rng.choice([*SIGNS, None])
        if moment:
            before = signs(lake.folder, moment)
            while writer.poll() is None and signs(lake.folder, moment) == before:
                time.sleep(0)
        time.sleep(rng.choice([0, rng.uniform(0, 0.003)]) if moment else rng.uniform(0, 0.2))
        writer.kill()
        printed += writer.stdout.read()
        assert writer.wait() in (-signal.SIGKILL, 0), writer.stderr.read()
    return printed.count(b"\n")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_killed_writer_leaves_a_whole_snapshot(lake, duck, version):
    rng, state, outcomes = random.Random(version), ledger.create(lake, version), Counter()
    numbers = itertools.count(1)
    while outcomes["kills"] < KILLS:
        kinds, script, states = [], [], [state]
        for n in itertools.islice(numbers, STATEMENTS):
            choices = ledger.statements(states[-1], n)
            kinds.append(rng.choice([*choices, "optimize"]))
            script.append(choices[kinds[-1]][0])
            states.append(choices[kinds[-1]][1])
        strays = lake.files() - reachable(lake.table())
        acknowledged = kill_during(lake, script, rng)
        state = ledger.read(lake)
        assert state in states[acknowledged : acknowledged + 2], kinds[: acknowledged + 1]
        if acknowledged == STATEMENTS:
            continue
        left = lake.files() - reachable(lake.table()) - strays
        outcomes["kills"] += 1
        outcomes[f"in {kinds[acknowledged]}"] += 1
        outcomes["committed but not acknowledged"] += state != states[acknowledged]
        outcomes["left files behind"] += any(not path.name.endswith(".metadata.json") for path in left)
    print(f"Format version {version}:", ", ".join(f"{count} {name}" for name, count in outcomes.items()))
    assert outcomes["left files behind"] > 0
    audit(lake.table())
    for rows in (lake.table().scan().to_arrow(), lake.by_duckdb(duck)):
        assert sorted(tuples(rows.select(["id", "amount"]))) == sorted(state.items())
