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

#endif
