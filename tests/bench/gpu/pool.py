"""Has a pool of peers time the cases in PyTorch, and keeps their answers for later runs."""

import json
import os
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from jobs import fuseboard

# The largest cases take a peer about this much of the card's memory.
BYTES_PER_PEER = 6 << 30


class Peer:
    """A process of peer.py, started when it is first asked, and again if it has died."""

    def __init__(self, lock):
        self.command, self.process = (
            [sys.executable, Path(__file__).with_name("peer.py"), lock],
            None,
        )

    def ask(self, case):
        if not self.process:
            # A pool of compilers for each peer would take longer to start than it saves.
            threads = {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.process = subprocess.Popen(self.command, env=threads | os.environ, **pipes)
        try:
            print(json.dumps(case), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())
        except (BrokenPipeError, json.JSONDecodeError):
            self.stop()
            return {"failures": ["it ended early; --no-peer times Fuseboard alone"]}

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None


def describe(build, job):
    """A case as peer.py takes it."""
    tensors = fuseboard(build, "check", job.path).get("tensors")
    return {"function": job.function, "facts": job.facts, "graph": job.graph(), "tensors": tensors}


def ask_peers(build, jobs, lock, count):
    """Yields each job with its answer, as they come."""
    peers, idle = [Peer(lock) for _ in range(count)], queue.SimpleQueue()
    for peer in peers:
        idle.put(peer)

    def ask(job):
        peer = idle.get()
        try:
            return job, peer.ask(describe(build, job))
        finally:
            idle.put(peer)

    threads = ThreadPoolExecutor(count)
    try:
        for future in as_completed([threads.submit(ask, job) for job in jobs]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for peer in peers:
            peer.stop()


def write_json(path, value):
    """In one step, so that a run that is killed leaves a whole file."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(json.dumps(value, separators=(",", ":")))
    draft.replace(path)


def peer_answers(options, jobs, lock):
    """The peer's answers by the jobs' names: those saved for this card, and the rest if it may."""
    path = options.peer_times
    if not options.peer and not path:
        return {}
    card = fuseboard(options.build, "doctor")["devices"][0]
    if card["kind"] != "cuda":
        sys.exit("PyTorch is timed on a GPU, and there is none; --no-peer times Fuseboard alone")
    cards = json.loads(path.read_text()) if path and path.exists() else {}
    saved = cards.setdefault(card["name"], {})
    missing = [job for job in jobs if job.key() not in saved or saved[job.key()]["failures"]]
    if missing and not options.peer:
        print(f"{path} lacks PyTorch's times of {len(missing)} cases on this {card['name']}")
    elif missing:
        count = max(1, min(12, os.cpu_count() * 3 // 4, card["memory"] // BYTES_PER_PEER))
        for job, answer in ask_peers(options.build, missing, lock, count):
            saved[job.key()] = answer
            times = "; ".join(f"{form} {us:.1f}" for form, us in answer.get("forms", {}).items())
            print(f"PyTorch, {job.name}: {times or 'failed'}", file=sys.stderr, flush=True)
            if path:
                write_json(path, cards)
    return {job.name: saved[job.key()] for job in jobs if job.key() in saved}
