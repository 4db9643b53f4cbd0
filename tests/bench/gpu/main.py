"""Times the benchmark's graphs in Fuseboard and in PyTorch. docs/performance.md has the method."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import calls
import imported
import waiting
from cases import CASES
from families import FAMILIES, TRAINING
from jobs import case_job, family_jobs
from pool import peer_answers, write_json
from runs import run_job
from tables import print_case, print_case_header, print_header, print_row, print_summary

HERE = Path(__file__).resolve().parent
# The most that one run's outputs take.
BYTES_PER_JOB = 2 << 30


def make_jobs(options, names, folder):
    """A family's name stands for its graphs, and FAMILY.2 for the second of them."""
    if not options.everyday:
        return [case_job(name, folder, options.seed) for name in names]
    jobs = []
    for family in dict.fromkeys(name.partition(".")[0] for name in names):
        jobs += [
            job
            for job in family_jobs(family, folder, options.seed)
            if {family, job.name} & {*names}
        ]
    return jobs


def time_jobs(options, names, folder):
    """Returns the problems."""
    lock = folder / "gpu.lock"
    if options.models:
        jobs, peers = imported.prepare(options, names, folder, lock)
    else:
        jobs = make_jobs(options, names, folder)
        peers = peer_answers(options, jobs, lock)
    if options.peer_only:
        return [f"{name}: {failure}" for name in peers for failure in peers[name]["failures"]]

    environment = os.environ | ({"FUSEBOARD_GPU_LOCK": str(lock)} if options.jobs > 1 else {})
    rows, stopped, threads = [], [], ThreadPoolExecutor(options.jobs)
    runs = [threads.submit(run_job, options, j, peers.get(j.name, {}), environment) for j in jobs]
    print_case_header(options.engines)
    try:
        for run in as_completed(runs):
            rows.append(run.result())
            print_case(rows[-1], options.engines)
            if options.json:
                write_json(options.json, rows)
    except KeyboardInterrupt:
        stopped = [f"stopped after {len(rows)} of {len(jobs)} cases"]
    print_summary(rows, options.engines)
    threads.shutdown(cancel_futures=True)
    return [f"{row['case']}, {problem}" for row in rows for problem in row["problems"]] + stopped


def measure_waiting(options, names, folder):
    rows = {}
    tables = []
    if cases := [name for name in names if name != waiting.MODEL]:
        tables.append((["case, ms", *waiting.COLUMNS], waiting.measure(options, cases, folder)))
    if waiting.MODEL in names:
        header = [f"{waiting.MODEL}, ms", *waiting.MODEL_COLUMNS]
        tables.append((header, waiting.measure_model(options, folder)))
    for header, table in tables:
        print_header(header)
        for name, row in table:
            rows[name] = row
            print_row([name, *row.values()])
    if options.json:
        options.json.write_text(json.dumps(rows))


def measure_size(options):
    subprocess.run(["meson", "test", "-C", options.build, "--benchmark", "--verbose"], check=True)
    program = options.build / "app/fuseboard"
    subprocess.run([sys.executable, HERE.parent / "cpu.py", program], check=True)


def make_parser():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    cases = f"all, or some of: {', '.join(CASES)}; with --everyday, of: {', '.join(FAMILIES)}"
    add("cases", nargs="*", metavar="CASE", help=cases)
    add("--everyday", action="store_true", help="draws two graphs from each family, by --seed")
    add("--training", action="store_true", help=f"the same, with gradients: {', '.join(TRAINING)}")
    add("--models", action="store_true", help=f"imports {', '.join(imported.MODELS)}")
    modes = "the modes: cudnn,fastest, or with those two fastest; speeds are those of the last"
    add("--engines", help=modes)
    add("--seed", type=int, help="draws other shapes, and leaves out the whole models")
    add("--no-peer", dest="peer", action="store_false", help="does not run PyTorch")
    add("--peer-only", action="store_true", help="runs PyTorch alone, for --peer-times")
    add("--peer-times", type=Path, metavar="FILE", help="keeps PyTorch's times, and reuses them")
    add("--jobs", type=int, default=1, metavar="N", help="tunes N graphs at once, timing in turns")
    add("--graphs", type=Path, metavar="FOLDER", help="only writes the graph files there")
    add("--waiting", action="store_true", help="measures the waits after an edit instead")
    add("--python", action="store_true", help="times fuseboard.load beside fuseboard run instead")
    add("--size", action="store_true", help="measures large graphs and the CPU back end instead")
    add("--device", default="cuda", help="as for fuseboard run")
    add("--build", type=Path, default=HERE.parents[2] / "build", help="the build folder")
    add("--json", type=Path, metavar="FILE", help="also writes all figures and reports there")
    return parser


def parse_options():
    parser = make_parser()
    options = parser.parse_intermixed_args()
    options.everyday |= options.training
    if options.everyday and (options.seed is None or options.waiting or options.size):
        parser.error("--everyday and --training need --seed N, and take no --waiting or --size")
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    engines = options.engines or (
        "fastest" if options.everyday or options.models else "cudnn,fastest"
    )
    options.engines = engines.split(",")

    if options.models:
        known, suffixes = imported.MODELS, ("",)
    elif options.everyday:
        known, suffixes = list(TRAINING if options.training else FAMILIES), ("", ".1", ".2")
    else:
        models = options.seed is None and not options.waiting
        known, suffixes = [name for name, case in CASES.items() if case.ranges or models], ("",)
        known += [waiting.MODEL] if options.waiting else []
    for name in options.cases:
        if not any(name == stem + suffix for stem in known for suffix in suffixes):
            parser.error(f"there is no case {name}; choose from {', '.join(known)}")
    usual = calls.CASES if options.python else known
    return options, list(dict.fromkeys(options.cases)) or usual


def scratch_folder(jobs):
    """In memory if there is room, since gigabytes of outputs pass through it."""
    memory = Path("/dev/shm")
    has_room = memory.is_dir() and shutil.disk_usage(memory).free > jobs * BYTES_PER_JOB
    return tempfile.TemporaryDirectory(prefix="fuseboard-bench-", dir=memory if has_room else None)


def main():
    options, names = parse_options()
    # A run that `timeout` ends still prints its summary, and removes its files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.size:
        measure_size(options)
    elif options.waiting:
        with tempfile.TemporaryDirectory(prefix="fuseboard-bench-") as folder:
            measure_waiting(options, names, Path(folder))
    elif options.graphs:
        options.graphs.mkdir(parents=True, exist_ok=True)
        make_jobs(options, names, options.graphs.resolve())
    else:
        with scratch_folder(options.jobs) as name:
            folder = Path(name)
            measure = calls.measure if options.python else time_jobs
            if problems := measure(options, names, folder):
                sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
