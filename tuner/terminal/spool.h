/* Keeps a query from waiting on a pager. While it holds its snapshot of a database, a run's newest
 * results cannot move from the log into the file. */
#ifndef TUNER_TERMINAL_SPOOL_H
#define TUNER_TERMINAL_SPOOL_H

/* If stdout is a pipe, up to 256 MiB that it has not yet taken wait in memory. The program then
 * waits for them at its exit. Call it once. */
void spool_stdout(void);

#endif
