"""Prints the figures as Markdown."""

import json
import statistics

# No ratio counts for more in the capped mean, so that one lucky case cannot carry it.
CAP = 2
# A time under this share of the floor means that work was skipped, or that the floor is wrong.
SUSPECT = 0.85


def print_row(cells):
    def text(cell):
        if isinstance(cell, float):
            return f"{cell:.1f}" if cell < 100 else f"{cell:.0f}"
        return "" if cell is None else str(cell)

    print("|", " | ".join(text(cell) for cell in cells), "|", flush=True)


def print_header(columns):
    print()
    print_row(columns)
    print("|---" * len(columns) + "|")


def time_columns(engines):
    return ["eager", "compiled", *engines, "floor"]


def print_case_header(engines):
    figures = ["speed", "kernels", "tuning, s", "memory", f"{engines[-1]} runs on", "dimensions"]
    print_header(["case", *time_columns(engines), *figures])


def describe_group(group):
    us = group.get("time_us")
    return (group.get("engine") or group["by"]) + ("" if us is None else f" {us:.1f}")


def print_case(row, engines):
    report = row["reports"][engines[-1]]
    groups = [g for g in report.get("groups", []) if g["by"] != "view" and not g.get("prepared")]
    print_row(
        [
            row["case"],
            *map(row.get, time_columns(engines)),
            f"{row['speed']:.2f}×" if "speed" in row else None,
            len(groups),
            row["seconds"],
            f"{report['memory'] / report['live_memory']:.2f}×" if "memory" in report else None,
            ", ".join(map(describe_group, groups)),
            " ".join(f"{dim}={str(value).replace(' ', '')}" for dim, value in row["dims"].items()),
        ]
    )


def print_summary(rows, engines):
    last = engines[-1]
    devices = [row["reports"][last]["device"] for row in rows if "device" in row["reports"][last]]
    print("\nTimes in µs on", json.dumps(devices[0] if devices else None))
    if versions := {row["torch"] for row in rows if "torch" in row}:
        print("PyTorch", *versions)
    for row in rows:
        for side in ("eager", "compiled", *engines):
            if side in row and row[side] < SUSPECT * (row.get("floor") or 0):
                share = row[side] / row["floor"]
                print(f"Suspect: {row['case']}, {side}, takes {share:.2f} of its floor")
        if "peer memory" in row and "memory" in row["reports"][last]:
            ratio = row["reports"][last]["memory"] / row["peer memory"]
            print(f"Memory: {row['case']} takes {ratio:.2f} of what PyTorch's fastest form does")

    speeds = {row["case"]: row["speed"] for row in rows if "speed" in row and not row["is_model"]}
    if speeds:
        mean = statistics.geometric_mean(speeds.values())
        capped = statistics.geometric_mean(min(speed, CAP) for speed in speeds.values())
        worst = min(speeds, key=speeds.get)
        print(
            f"{last}, {len(speeds)} cases: geometric mean {mean:.2f}×, "
            f"{capped:.2f}× with ratios capped at {CAP}, least {speeds[worst]:.2f}× ({worst})"
        )
