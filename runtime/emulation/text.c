#include "runtime/emulation/emulation.h"
#include "runtime/machine/system.h"

const char *emulation_text(const char *name) {
    g_autofree char *path = g_strconcat("emulation/", name, ".cl", NULL);
    return runtime_file(path);
}
