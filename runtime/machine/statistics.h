/* Summaries of a few times that outliers do not move. */
#ifndef RUNTIME_MACHINE_STATISTICS_H
#define RUNTIME_MACHINE_STATISTICS_H

/* Sorts the values and interpolates: 0.5 gives the median. NAN if there are none. */
double statistics_quantile(double *values, int count, double fraction);

/* The median distance from `centre`, scaled to be the standard deviation of normal noise. */
double statistics_spread(const double *values, int count, double centre);

#endif
