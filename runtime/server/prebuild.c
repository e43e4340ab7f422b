/* OpenCL drivers compile one program at a time, so building on all cores takes several runners. */
#include "runtime/header/os/system.h"
#include "runtime/machine/system.h"
#include "runtime/server/server.h"

enum { MAX_BUILDERS = 8 };

/* Builders get half of the memory, and a driver with its compiler takes up to 512 MiB. */
static const gint64 memory_per_builder = 1 << 30;

gboolean prebuild(GPtrArray *builders, const char *folder, GHashTable *data, const Message *request,
                  GError **error) {
    const json_t *variants = json_object_get(request->body, "variants");
    const gint64 memory =
        MIN(system_memory(),
            member_integer(json_object_get(json_object_get(request->body, "selection"), "device"),
                           "memory"));
    const size_t room =
        (size_t)MIN(MIN(tuned_cpu_threads(), MAX_BUILDERS), memory / memory_per_builder);
    const size_t count = MIN(room, json_array_size(variants));
    if (count < 2)
        return TRUE;
    size_t begun = 0;
    for (; begun < count; begun++) {
        g_autoptr(Message) part = message_new(json_copy(request->body));
        json_t *share = json_array();
        for (size_t i = begun; i < json_array_size(variants); i += count)
            json_array_append(share, json_array_get(variants, i));
        json_object_update_new(part->body, json_pack("{so sI}", "variants", share, "memory",
                                                     (json_int_t)(memory / 2 / (gint64)room)));
        if (begun == builders->len)
            g_ptr_array_add(builders, supervisor_new(folder, data));
        if (!supervisor_begin(builders->pdata[begun], part, error))
            break;
    }
    /* Whatever went wrong will do so again, and be judged, when the variant is measured. */
    for (size_t i = 0; i < begun; i++) {
        G_GNUC_UNUSED g_autoptr(Message) reply = supervisor_end(builders->pdata[i]);
    }
    return begun == count;
}
