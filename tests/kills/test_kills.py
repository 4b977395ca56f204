"""Real failures, in real processes: `kill -9` of the driver and of a worker, and a full disk."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.conftest import QUICK_JVM
from tests.scenarios import SCENARIOS
from tests.support import leftovers, write_items

KILLS_PER_SCENARIO = 8


def start(root, command, *arguments):
    words = [str(root / word.lower()) if word in ("IN", "OUT", "BAD") else word for word in command.split()]
    quick = ["--conf", f"spark.driver.extraJavaOptions={QUICK_JVM}"]
    program = [str(Path(sys.executable).with_name("decant")), *words, *quick, *arguments]
    return subprocess.Popen(
        program, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def processes_of(driver):
    """The command line of each process in the driver's session, by id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(folder.name)) == driver.pid and (line := (folder / "cmdline").read_text()):
                found[int(folder.name)] = line
    return found


def wait_for(condition, driver):
    while driver.poll() is None and not condition():
        time.sleep(0.001)


def prepare(decant, root, name, repeats=20_000, is_for_workers=False):
    """Return the scenario, its undisturbed result, and a function that puts its start back."""
    scenario = SCENARIOS[name]
    scenario.set_up(root, decant, repeats)
    for number in range(
        3, 40 if name not in ("replay", "undo") else 0
    ):  # More files make publishing long enough to hit.
        write_items(root / f"in/dt={number}/a.parquet", "x", first_id=-number)
    if is_for_workers:  # The driver would clean a small input itself.
        write_items(root / "in/dt=0/a.parquet", *(f"{number:01000}" for number in range(60_000)), first_id=10**8)
    copy = shutil.copytree(root, root.with_name(f"{root.name}-start"))

    def reset():
        for folder in root.iterdir():
            shutil.rmtree(folder)
        shutil.copytree(copy, root, dirs_exist_ok=True)

    decant(scenario.command)
    undisturbed = scenario.result(root)
    reset()
    return scenario, undisturbed, reset


def rerun_is_exact(decant, root, scenario, undisturbed):
    decant(scenario.command)
    assert scenario.result(root) == undisturbed
    assert not leftovers(root)


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_driver_is_killed(decant, tmp_path, name, capsys):
    scenario, undisturbed, reset = prepare(decant, tmp_path, name)
    present, chance, states = scenario.visible_ids(tmp_path), random.Random(name), []
    while len(states) < KILLS_PER_SCENARIO:
        reset()
        driver = start(
            tmp_path,
            scenario.command,
            *([] if name in ("replay", "undo") else ["--route", chance.choice(["udf", "arrow"])]),
        )
        # Most of a run is Spark starting, so aim half the kills at staging and half at publishing.
        sign, most_seconds = (is_publishing, 0.03) if len(states) % 2 else (has_claimed, 0.5)
        most_seconds /= 10 if name == "undo" else 1
        wait_for(partial(sign, tmp_path, scenario), driver)
        time.sleep(chance.uniform(0, most_seconds))
        driver.kill()  # Only the driver: its JVM and workers are left to notice, as on a real machine.
        driver.wait()
        state = "publishing" if is_publishing(tmp_path, scenario) else "staging" if leftovers(tmp_path) else ""
        while processes_of(driver):  # The JVM finishes its last call, which may move or delete files.
            time.sleep(0.05)
        assert scenario.visible_ids(tmp_path) >= present
        rerun_is_exact(decant, tmp_path, scenario, undisturbed)
        states += [state] if state else []  # A kill after the last step does not count.
    with capsys.disabled():
        print(
            f"\n{name}: killed {states.count('staging')} times in staging, {states.count('publishing')} in publishing"
        )


def has_claimed(root, scenario):
    return any(root.glob(f"{scenario.output}/.decant/claims/*"))


def is_publishing(root, scenario):
    with suppress(OSError):
        return any(path.name in ("committed", "landed") for path in root.glob(f"{scenario.output}/.decant/staging/*/*"))
    return False


@pytest.mark.parametrize("name", ["plain", "in place"])
def test_a_killed_worker_is_replaced(decant, tmp_path, name, route):
    scenario, undisturbed, _ = prepare(decant, tmp_path, name, repeats=400_000, is_for_workers=True)
    driver = start(tmp_path, scenario.command, "--route", route)
    wait_for(lambda: any(tmp_path.glob("*/.decant/staging/**/*.parquet")), driver)
    workers = [pid for pid, line in processes_of(driver).items() if "pyspark.daemon" in line]
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    error = driver.communicate()[1]
    assert workers and driver.returncode == 0, error
    assert (scenario.result(tmp_path), leftovers(tmp_path)) == (undisturbed, [])


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", tmp_path], check=False).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_disk_fills_up(decant, spark, small_disk, name, route):
    """Leave a little more room each time, so that the disk fills at a later step, until the run fits."""
    scenario, undisturbed, reset = prepare(decant, small_disk, name, repeats=3000)
    present, failures = scenario.visible_ids(small_disk), 0
    for room in (0, *(int(4096 * 2**step) for step in range(12))):
        reset()
        filler = small_disk / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        result = decant(scenario.command, *([] if name in ("replay", "undo") else ["--route", route]), expect=None)
        # The command's own Spark would stop with it. Here a failed job's other tasks must be waited for.
        while any(
            executor.numRunningTasks() for executor in spark.sparkContext._jsc.statusTracker().getExecutorInfos()
        ):
            time.sleep(0.05)
        filler.unlink()
        assert scenario.visible_ids(small_disk) >= present
        rerun_is_exact(decant, small_disk, scenario, undisturbed)
        if not result.code:
            break
        assert "No space left" in result.error
        failures += 1
    assert failures and not result.code
