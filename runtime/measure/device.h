/* The runner's OpenCL device: the support code's own, with its calls watched and buffers guarded.
 * Without a device these do nothing. */
#ifndef RUNTIME_MEASURE_DEVICE_H
#define RUNTIME_MEASURE_DEVICE_H

#include "runtime/measure/runner.h"

/* Attaches the selected device. `imitate` (or NULL) is as for worker_select. */
gboolean device_open(const Facts *imitate, GError **error);

/* Gives a tensor a buffer of its own, with a guard on both sides. */
gboolean device_place(tuned_tensor *tensor, gboolean aligned, const char *name, GError **error);

/* How many bytes are in buffers. */
gint64 device_bytes(void);

/* While on, notes which buffers kernels are given. */
void device_watch_buffers(gboolean on);

/* Rejects the variant if it wrote beside one of those. */
gboolean device_verify(GError **error);

/* From now on, launches on a GPU do nothing. */
void device_skip_launches(void);

/* In between, a GPU's launches are a fraction of their usual size and run one by one. Where even
 * those take long and the variant `may_drop`, they stop, and the end rejects it. */
void device_begin_caution(gboolean may_drop);
gboolean device_end_caution(GError **error);

#endif
