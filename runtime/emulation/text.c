#include "runtime/emulation/emulation.h"
#include "runtime/server/protocol.h"

const char *emulation_text(const char *name) {
    g_autofree char *path = g_strconcat("emulation/", name, ".cl", NULL);
    return runtime_file(path);
}

gboolean worker_emulates(const char *feature) {
    return emulation_text(feature) != NULL;
}
