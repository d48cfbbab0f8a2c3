"""Injects faults in random order for SOAK_SECONDS. SOAK_SEED reproduces an order."""
import os
import random
import sys
import time

import faults


def print_progress(line):
    print(line, file=sys.__stdout__, flush=True)


def generate_faults(seed, duration_s):
    generator = random.Random(seed)
    deadline = time.monotonic() + duration_s
    while time.monotonic() < deadline:
        fault = generator.choice(faults.FAULTS)
        print_progress(fault.__name__)
        yield fault


class SoakTest(faults.FaultTest):
    def test_random_faults_cause_no_violation(self):
        seed = int(os.environ.get('SOAK_SEED', random.randrange(10**6)))
        print_progress(f'SOAK_SEED={seed}')
        duration_s = float(os.environ['SOAK_SECONDS'])
        history = self.run_with_faults(generate_faults(seed, duration_s))
        print_progress(f'{len(history)} grants and no violations')
