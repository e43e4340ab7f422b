/* Temperatures and clocks, from sysfs. */
#ifndef RUNTIME_MACHINE_SENSORS_H
#define RUNTIME_MACHINE_SENSORS_H

#include <glib.h>

/* Readings are NAN where the machine has no such sensor. */
typedef struct {
    double temperature; /* Celsius, of the selected device */
    double cpu_mhz, gpu_mhz, memory_mhz;
    gboolean throttled; /* heat is holding the device's clock down */
} Sensors;

/* With the temperature and throttling of the GPU, or else of the processor. */
Sensors sensors_read(gboolean gpu);

/* The GPU's clock now, the most that it is allowed now, and the most that it has. */
double sensors_gpu_mhz(void);
double sensors_gpu_allowed_mhz(void);
double sensors_gpu_top_mhz(void);

/* Whether two readings are of one clock, which a driver may report a little off. */
gboolean clocks_agree(double mhz, double other_mhz);

#endif
