// Adds the seconds in $CLOCK_DIRECTORY/suspend to the wall clock, as a suspend does, and those in
// $CLOCK_DIRECTORY/monotonic to the monotonic clock.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

for (const [clock, fileName] of [[Date, 'suspend'], [performance, 'monotonic']]) {
  const readRealClock = clock.now.bind(clock);
  const offsetFile = join(process.env.CLOCK_DIRECTORY, fileName);
  clock.now = () => readRealClock() + 1000 * Number(readFileSync(offsetFile, 'utf8'));
}
