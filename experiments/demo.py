"""A small version of both reproductions."""

import subprocess
import sys

if __name__ == "__main__":
    print("Reproducing both papers. Most of the wait is compilation.", flush=True)
    # Side by side, since compiling uses little more than one core.
    jobs = [
        subprocess.Popen([sys.executable, "-m", f"experiments.{name}", "--small"])
        for name in ("li_hu", "liu_li_liu")
    ]
    statuses = [job.wait() for job in jobs]
    sys.exit(any(statuses))
