"""Run seeded random jobs against golden, and print the seed of each failure."""

import argparse
import sys

from streampe.driver import open_device
from support.hdl.rig import ENGINES
from support.jobs.random_jobs import JOBS
from support.jobs.random_streams import open_with_cores, stream_job


def soak(seeds, report=print):
    """Return the seeds that failed. A seed fixes the engine, the operator and all the rest."""
    failed = []

    def attempt(job, device, seed, what):
        try:
            job(device, seed)
        except Exception as error:
            failed.append(seed)
            report(f"seed {seed} failed ({what}): {error!r}")
            device.backend.reset()

    for index, (name, parameters) in enumerate(ENGINES.items()):
        with (
            open_device("cxxrtl", progress=False, **parameters) as device,
            open_with_cores(**parameters) as with_cores,
        ):
            for seed in seeds:
                turn, engine = divmod(seed, len(ENGINES))
                if engine != index:
                    continue
                job = list(JOBS)[turn % len(JOBS)]
                attempt(JOBS[job], device, seed, f"{job}, {name}")
                if turn % len(JOBS) == 0:
                    attempt(stream_job, with_cores, seed, f"stream, {name}")
                if turn % 5000 == 4999:
                    report(f"{name}: reached seed {seed:,}")
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first job")
    args = parser.parse_args()
    failed = soak(range(args.seed, args.seed + args.jobs), lambda line: print(line, flush=True))
    print(f"{args.jobs - len(failed)} passed, {len(failed)} failed")
    if failed:
        print(f"repeat one with: make soak SEED={failed[0]} JOBS=1")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
