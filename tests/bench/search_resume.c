/* For search_resume.py: adds made-up results of real variants to the one problem in a database,
 * until it has COUNT. Usage: search_resume DATABASE COUNT [TEMPLATES]... */
#include "db/sql.h"
#include "tuner/workload/requests.h"

#include <stdio.h>

static gboolean fill(Store *store, Generator *generator, size_t count, GError **error) {
    json_auto_t *rows = sql_rows(store, error,
                                 "SELECT r.id AS run, p.id AS problem, op, shape, facts,"
                                 " (SELECT min(time_ms) FROM measurement) AS time_ms,"
                                 " (SELECT count(*) FROM measurement) AS stored"
                                 " FROM run r, problem p",
                                 "");
    json_t *row = json_array_get(rows, 0), *facts = json_object_get(row, "facts");
    const Op *op = row ? generator_op(generator, row_text(row, "op"), error) : NULL;
    g_autoptr(Shape) shape =
        op ? generator_shape(generator, op, row_text(row, "shape"), error) : NULL;
    g_autoptr(GPtrArray) spaces =
        shape ? generator_spaces(generator, shape, facts, NULL, FALSE, error) : NULL;
    gboolean ok = spaces && store_begin(store, error);
    const Space *space = ok ? spaces->pdata[0] : NULL;
    for (size_t point = row_integer(row, "stored"); ok && point < MIN(count, space->point_count);
         point++) {
        json_auto_t *params = space_params(space, point);
        g_autoptr(Variant) variant =
            generator_variant(generator, shape, facts, space->template_name, params, error);
        if (!variant)
            return FALSE;
        const StoreVariant stored = request_store_variant(variant);
        const StoreResult result = {
            .status = "ok", .time_ms = row_number(row, "time_ms") * g_random_double_range(2, 9)};
        ok = store_record(store, row_integer(row, "run"), row_integer(row, "problem"), &stored,
                          &result, error);
    }
    return ok && store_end(store, TRUE, error);
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    g_autoptr(GError) error = NULL;
    g_autoptr(Generator) generator = generator_new(argv + 3, &error);
    g_autoptr(Store) store = generator ? store_open(argv[1], STORE_WRITE, &error) : NULL;
    if (store && fill(store, generator, g_ascii_strtoull(argv[2], NULL, 10), &error))
        return 0;
    fprintf(stderr, "error: %s\n", error->message);
    return 1;
}
