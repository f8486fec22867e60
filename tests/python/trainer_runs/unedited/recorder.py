"""Lets a test follow a training script that knows nothing of Stoker. The script runs in the test's folder."""

import json
import os
import time
from pathlib import Path

RANK = os.environ.get("RANK", "0")
_steps = 0


def record(ids):
    """Logs a batch. The script waits in its second step for as long as the file `gate` exists."""
    global _steps
    with open(f"batches.{RANK}", "a") as log:
        print(json.dumps(ids), file=log)
    _steps += 1
    if _steps == 2:
        Path(f"waiting.{RANK}").write_text(str(os.getpid()))
        while Path("gate").exists():
            time.sleep(0.01)
