"""Adds the seconds in $CLOCK_DIRECTORY/suspend to CLOCK_BOOTTIME, as a suspend does."""

import os
import time
from pathlib import Path

read_real_clock = time.clock_gettime


def read_shifted_clock(clock_id):
    offset_file = Path(os.environ["CLOCK_DIRECTORY"], "suspend")
    offset = int(offset_file.read_text()) if clock_id == time.CLOCK_BOOTTIME else 0
    return read_real_clock(clock_id) + offset


time.clock_gettime = read_shifted_clock
