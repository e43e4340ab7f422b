/* The clock of a GPU whose governor moves it. Clocks are in MHz, and 0 for any other device. */
#ifndef RUNTIME_MEASURE_CLOCK_H
#define RUNTIME_MEASURE_CLOCK_H

double clock_read(void);

/* Keeps the GPU busy until it runs as fast as it may, and returns its clock. */
double clock_raise(void);

/* The least that a time, which began at that clock and has just ended, could be at the top one. */
double clock_best_case(double milliseconds, double began_mhz);

#endif
