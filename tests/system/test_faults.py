import gzip
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from faults import COMMANDS, Victim, checksums
from support import EN_DE, paratune, refusal, spawn, wait_until, write


@pytest.mark.parametrize("name", ["clean", "decode", "score"])
@pytest.mark.long
def test_signals(toy, name):
    victim = Victim(COMMANDS[name](toy))
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL):
        shares = 0.3, 0.1, 0  # earlier each time, since this run may be faster than the timed one
        assert any(victim.interrupt(f"out-{number}-{share}", number, share) for share in shares)


@pytest.mark.parametrize("name", ["clean", "train", "decode", "lm", "score"])
@pytest.mark.long
def test_a_disk_without_room_keeps_the_earlier_result(toy, name):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = *COMMANDS[name](toy), "--out", "out", "--force"
    paratune("select", "--data", f"{write('a', 'a')}::a", *EN_DE, "--out", "out")
    earlier = checksums("out")
    process = spawn(*command, stderr=PIPE, stdout=PIPE, text=True, preexec_fn=no_room)
    _, printed = process.communicate()
    assert process.returncode == 1 and "Traceback" not in printed and "too large" in printed
    assert checksums("out") == earlier
    paratune(*command)
    assert checksums("out") != earlier


def children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def test_a_dead_cleaning_worker_is_named():
    text = write("many", *map(str, range(300_000)))
    command = "clean", "--data", f"{text}::{text}", *EN_DE, "--no-langid", "--threads", 2
    process = spawn(*command, "--out", "out", stderr=PIPE, text=True)
    wait_until(lambda: len(children(process)) == 2)
    os.kill(int(children(process)[1]), signal.SIGKILL)
    _, printed = process.communicate()
    assert process.returncode == 1 and "A cleaning worker died" in printed
    assert not Path("out").exists()


def test_a_truncated_input_leaves_no_result(toy):
    Path("in.en.gz").write_bytes(gzip.compress((toy.data / "crawl.en").read_bytes())[:-999])
    Path("in.de").write_bytes((toy.data / "crawl.de").read_bytes())
    command = "clean", "--data", "in", *EN_DE, "--no-langid", "--out", "out"
    assert "cannot be decompressed" in refusal(*command)


@pytest.mark.parametrize("delay", [0, 0.1])
def test_a_signal_that_arrives_in_a_finaliser_still_stops_the_command(delay):
    """The delay stands for a busy machine, on which the first timer is slow to start."""
    program = f"""
import signal, threading, time
from paratune.errors import Stopped
from paratune.stopping import stop_on_signals

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def start_slowly(timer):
    del threading.Timer.start
    timer.start()
    time.sleep({delay})

threading.Timer.start = start_slowly
stop_on_signals()
try:
    Finalised()
    time.sleep(60)
except Stopped as stop:
    raise SystemExit(stop.exit_code)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (143, "")
