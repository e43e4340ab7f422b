/* The inputs and answers that an op.lua names. */
#ifndef TUNER_WORKLOAD_OP_FILES_H
#define TUNER_WORKLOAD_OP_FILES_H

#include "generator/generator.h"

/* Takes every format of arrays, and bare little-endian elements from a .bin or .raw file. */
OpFileReader op_file_read;

#endif
