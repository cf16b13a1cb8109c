"""Stands in for sbatch, squeue and scancel, as its first argument says.

$FAKE_SLURM is a folder. Its plan.json has lists whose entries are used up one by one:
  sbatch, squeue, scancel   for each call: an error to print, or null. "late ERROR" submits first.
  tasks                     for each task: [what happens, the states that squeue then shows in turn]
A task may "run", "skip", "delay" the end of its report, as NFS might, or be a text for its
output file. The state "gone" hides it. Every call is appended to calls.ndjson.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ["FAKE_SLURM"])
ENDED = ("COMPLETED", "CANCELLED", "gone")


def option(words, name):
    return [word.partition("=")[2] for word in words if word.startswith(name + "=")][-1]


def sbatch(plan, words):
    job, script = 100 + len({task["job"] for task in plan["queue"]}), Path(words[-1])
    for index in range(int(option(words, "--array").removeprefix("0-")) + 1):
        action, *states = plan["tasks"].pop(0) if plan["tasks"] else ["run", "COMPLETED"]
        report = script.with_name(f"{index}.result")
        if action in ("run", "delay"):
            env = os.environ | {"SLURM_ARRAY_TASK_ID": str(index), "SLURMD_NODENAME": "node7"}
            subprocess.run(["sh", script], env=env, cwd="/", capture_output=True, check=False)
        elif action != "skip":
            script.with_name(f"{index}.out").write_text(action + "\n")
        if action == "delay":
            whole = report.read_text()
            report.write_text(whole[:-2])
            subprocess.Popen(
                ["sh", "-c", 'sleep 1.5; printf %s "$1" >"$0"', report, whole],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        plan["queue"].append({"job": job, "index": index, "states": states, "script": str(script)})
    return f"Welcome to the cluster\n{job}{plan.get('suffix', '')}\n"


def squeue(plan, words):
    if option(words, "--format") == "%F|%o":
        return "7|/other.sh\n" + "".join(f"{t['job']}|{t['script']}\n" for t in plan["queue"])
    lines = ""
    for task in plan["queue"]:
        if str(task["job"]) in option(words, "--jobs").split(","):
            state = task["states"].pop(0) if len(task["states"]) > 1 else task["states"][0]
            state, _, reason = state.partition(":")
            if state != "gone" and "SQUEUE_PARTITION" not in os.environ:
                lines += f"{task['job']}|{task['index']}|{state}|node7|{reason or 'None'}\n"
    return lines


def scancel(plan, words):
    for task in plan["queue"]:
        is_named = str(task["job"]) in words or f"{task['job']}_{task['index']}" in words
        if is_named and task["states"][0] not in ENDED:
            task["states"] = ["COMPLETING", "CANCELLED"]
    return ""


def main(tool, *words):
    plan = {"queue": [], "tasks": []} | json.loads((FOLDER / "plan.json").read_text())
    with (FOLDER / "calls.ndjson").open("a") as calls:
        print(json.dumps([tool, *words]), file=calls)
    error = plan[tool].pop(0) if plan.get(tool) else None
    if error is None or error.startswith("late "):
        output = {"sbatch": sbatch, "squeue": squeue, "scancel": scancel}[tool](plan, words)
    (FOLDER / "plan.new").write_text(json.dumps(plan))
    (FOLDER / "plan.new").replace(FOLDER / "plan.json")
    if error:
        sys.exit(f"{tool}: error: {error.removeprefix('late ')}")
    print(output, end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
