/* Under `podprof run`, the program's steps go to its worker, as proto/beats.h describes. */
#pragma once

typedef struct BeatWriter BeatWriter;

/* NULL outside `podprof run`, or if this process beats already. `port` is the tracer's. */
BeatWriter *beats_open(int port);
/* Both accept NULL. */
void beats_step(BeatWriter *writer);
void beats_close(BeatWriter *writer);
