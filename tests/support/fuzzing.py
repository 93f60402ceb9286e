"""The loop round a Python fuzzer: seeded cases, a limit on CPU time, and one finding per place."""

import itertools
import random
import signal
import time
import traceback

HANG_SECONDS = 20


class Hang(BaseException):
    pass


def _interrupt(*_):
    raise Hang(f"no answer in {HANG_SECONDS} s of CPU")


def campaign(make, attempt, folder, seed, seconds=0, runs=-1):
    """Calls `attempt(make(rng))`. Gives the number of executions, and whatever was raised."""
    rng, findings, end = random.Random(seed), {}, time.monotonic() + seconds
    before = signal.signal(signal.SIGPROF, _interrupt)
    for count in itertools.count():
        if count == runs or (seconds and time.monotonic() > end):
            break
        case = make(rng)
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            attempt(case)
        except (Exception, Hang) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (place := (frame.filename, frame.lineno)) not in findings:
                told = "".join(traceback.format_exception(error, limit=-4, chain=False))[-2000:]
                (kept := folder / f"finding-{count}.txt").write_text(f"{told}\n{case!a}")
                findings[place] = f"{kept}\n{told}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, before)
    return count, list(findings.values())


def mutate(rng, items, spare):
    """The list with one stretch dropped, repeated, moved or replaced by one of `spare`."""
    start = rng.randrange(len(items) + 1)
    end = start + rng.choice((0, 1, 1, 1, 2, 5, 20))
    other = rng.randrange(len(items) + 1)
    middle = rng.choice(
        (
            [],
            [rng.choice(spare)],
            [rng.choice(spare)],
            items[other : other + rng.choice((1, 1, 3, 12))],
            items[start:end] * rng.choice((2, 2, 30, 300)),
        )
    )
    return items[:start] + middle + items[end:]
