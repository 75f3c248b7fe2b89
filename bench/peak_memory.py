"""Usage: peak_memory.py SECONDS COMMAND...

Runs a command for at most that long, then prints its peak resident memory to stderr.

Linux counts a parent's memory toward the peak of a process that it starts. The harness holds Arrow and NumPy, so it
starts nilas through this small process.
"""

import resource
import subprocess
import sys

MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def main() -> int:
    """Runs the command, and returns its exit status."""
    status = subprocess.run(sys.argv[2:], timeout=float(sys.argv[1]), check=False).returncode
    if status == 0:
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * MAXRSS_UNIT_BYTES
        print(f"peak: {peak} bytes", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
