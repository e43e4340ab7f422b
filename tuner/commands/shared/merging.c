#include "tuner/commands/shared/merging.h"

#include "tuner/formats/database.h"
#include "tuner/terminal/table.h"

typedef struct {
    char **paths;
    MergeFile *merge_one;
    void *data;
    json_t *rows;
} Job;

static gboolean merge_one_each(Store *store, void *data, GError **error) {
    const Job *job = data;
    gint64 total = store_count(store, error);
    for (char **path = job->paths; total >= 0 && *path; path++) {
        const gint64 before = total;
        total = job->merge_one(store, *path, job->data, error) ? store_count(store, error) : -1;
        g_autofree char *name = g_filename_display_name(*path);
        json_array_append_new(job->rows,
                              json_pack("{ss sI sI}", "file", name, "added",
                                        (json_int_t)(total - before), "total", (json_int_t)total));
    }
    return total >= 0;
}

gboolean merge_files(const CliOptions *options, MergeFile *merge_one, void *data, GError **error) {
    const Column columns[] = {{"file", "file", CELL_PLAIN},
                              {"added", "new results", CELL_PLAIN},
                              {"total", "total", CELL_PLAIN},
                              {0}};
    json_auto_t *rows = json_array();
    return database_update(options->db, merge_one_each,
                           &(Job){options->arguments, merge_one, data, rows}, error) &&
           table_print(options->format, columns, rows, error);
}
