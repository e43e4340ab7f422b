/* OpenCL drivers compile one program at a time, so building on all cores takes several runners. */
#include "runtime/header/os/system.h"
#include "runtime/machine/system.h"
#include "runtime/server/records.h"
#include "runtime/server/server.h"

#include <sys/mman.h>

enum { MAX_BUILDERS = 8 };

/* Builders get half of the memory, and a driver with its compiler takes up to 512 MiB. */
static const gint64 memory_per_builder = 1 << 30;

/* Builds and cores differ in speed, so each builder takes the next variant when it is free. */
static _Atomic size_t *new_queue(void) {
    static _Atomic size_t *taken;
    if (!taken)
        taken =
            mmap(NULL, sizeof *taken, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_assert(taken != MAP_FAILED);
    *taken = 0;
    return taken;
}

Message *prebuild(GPtrArray *builders, const char *folder, GHashTable *data, const Message *request,
                  GError **error) {
    g_autoptr(RunnerRequest) wanted = request_from_json(request->body);
    const gint64 memory = MIN(system_memory(), wanted->device.memory);
    const gint64 room =
        CLAMP(memory / memory_per_builder, 1, MIN(tuned_cpu_threads(), MAX_BUILDERS));
    const size_t count = room > 1 ? MIN((size_t)room, wanted->variant_count) : 0;
    json_object_set_new(request->body, "memory", json_integer(memory / 2 / room));
    _Atomic size_t *taken = new_queue();
    size_t begun = 0;
    for (; begun < count; begun++) {
        if (begun == builders->len)
            g_ptr_array_add(builders, supervisor_new(folder, data));
        supervisor_share_queue(builders->pdata[begun], taken);
        if (!supervisor_begin(builders->pdata[begun], request, error))
            break;
    }
    /* Whatever went wrong will do so again, and be judged, when the variant is measured. */
    for (size_t i = 0; i < begun; i++) {
        G_GNUC_UNUSED g_autoptr(Message) reply = supervisor_end(builders->pdata[i]);
    }
    return begun == count ? message_new(json_pack("{sI}", "builders", (json_int_t)room)) : NULL;
}
