#include "tuner/bake/bake.h"

#include "db/privacy.h"
#include "db/row.h"
#include "tuner/terminal/table.h"

/* Trying the old parameters takes one evaluation, and the default that they are held against
 * another. */
#define MENDING_EVALUATIONS "2"

static gboolean check_op(Generator *generator, const char *name, GError **error) {
    g_autoptr(GError) unknown = NULL;
    return generator_op(generator, name, &unknown) ||
           cli_failure(error,
                       "the database has winners for %s, which cannot be loaded: %s\n"
                       "Add its folder with --templates DIR, or name the ops that you want.",
                       name, unknown->message);
}

static gboolean gather(Store *store, Generator *generator, WinnerFilter *filter, const void *data,
                       Stored *stored, GError **error) {
    g_autoptr(Privacy) privacy = privacy_new(store, error);
    GPtrArray *winners = stored->winners = privacy ? store_winners(store, error) : NULL;
    if (!winners)
        return FALSE;
    for (guint i = winners->len; i-- > 0;)
        if (!filter(winners->pdata[i], data))
            g_ptr_array_remove_index(winners, i);
    json_auto_t *rows = json_array();
    gboolean has_device = FALSE;
    for (guint i = 0; i < winners->len; i++) {
        const StoreWinner *winner = winners->pdata[i];
        if (!check_op(generator, winner->op, error))
            return FALSE;
        /* A header names its compiler, and goes into its user's repository. */
        g_autofree char *compiler =
            privacy_hide(privacy, "compiler", row_text(winner->row, "compiler"));
        json_object_set_new(winner->row, "compiler", json_string(compiler));
        has_device |= g_strcmp0(winner->backend, "simd") != 0;
        json_array_append(rows, winner->row);
    }
    json_object_set(stored->record, "winners", rows);
    return store_add_times(store, winners, error) &&
           json_object_set_new(stored->record, "findings", store_findings(store, 0, error)) == 0 &&
           (!has_device ||
            json_object_set_new(stored->record, "baselines", store_baselines(store, error)) == 0);
}

gboolean bake_gather(Store *store, Generator *generator, WinnerFilter *filter, const void *data,
                     Stored *stored, GError **error) {
    stored->record = json_pack("{s[]s[]s[]}", "winners", "baselines", "findings");
    const gboolean ok =
        !store || (store_begin(store, error) &&
                   store_end(store, gather(store, generator, filter, data, stored, error), error));
    stored->findings = json_object_get(stored->record, "findings");
    return ok;
}

void stored_clear(Stored *stored) {
    g_clear_pointer(&stored->winners, g_ptr_array_unref);
    json_decref(stored->record);
}

gboolean baked_read(Baked *baked, json_t *record) {
    baked_clear(baked);
    *baked = (Baked){record, row_text(record, "text"), row_integer(record, "shapes"),
                     row_integer(record, "variants"), json_object_get(record, "unverified")};
    return record != NULL;
}

gboolean bake_text(Generator *generator, const char *function, json_t *arguments, Baked *baked,
                   GError **error) {
    return baked_read(baked, generator_call(generator, "header", function, arguments, error));
}

void baked_clear(Baked *baked) {
    json_decref(baked->record);
}

/* ---- What a header would run ---- */

typedef struct {
    const char *op, *target;
    json_t *facts, *held_out;
} Question;

static gboolean is_evidence(const StoreWinner *winner, const void *data) {
    const Question *question = data;
    json_t *facts = json_object_get(winner->row, "facts");
    for (size_t i = 0; i < json_array_size(question->held_out); i++)
        if (!g_strcmp0(winner->shape, json_string_value(json_array_get(question->held_out, i))))
            return FALSE;
    return g_str_equal(winner->op, question->op) && g_str_equal(winner->target, question->target) &&
           !g_strcmp0(row_text(facts, "name"), row_text(question->facts, "name")) &&
           !g_strcmp0(row_text(facts, "identity"), row_text(question->facts, "identity"));
}

json_t *bake_picks(Store *store, Generator *generator, const char *op, const char *target,
                   json_t *device_facts, json_t *shapes, json_t *held_out, GError **error) {
    const Question question = {op, target, device_facts, held_out};
    g_auto(Stored) stored = {0};
    if (!bake_gather(store, generator, is_evidence, &question, &stored, error))
        return NULL;
    return generator_call(
        generator, "picks", "of",
        json_pack("[sO{sssO}O]", op, stored.record, "name", target, "facts", device_facts, shapes),
        error);
}

/* ---- Warnings ---- */

/* The command that tunes a winner's op as it was tuned before, but for its shapes. */
static GString *command_for(const StoreWinner *winner, const CliOptions *options) {
    GString *command = g_string_new("tune");
    cli_append_option(command, "--target", winner->target);
    g_string_append_printf(command, " %s --evals " MENDING_EVALUATIONS, winner->op);
    if (winner->threads)
        g_string_append_printf(command, " --threads %d", winner->threads);
    cli_append_option(command, "--cache", winner->cache);
    cli_append_option(command, "--residence", winner->residence);
    if (winner->data)
        cli_copy_options(command, winner->command, (const char *[]){"--data", NULL});
    cli_append_option(command, "--db", options->db_is_given ? options->db : NULL);
    for (char **folder = options->templates; folder && *folder; folder++)
        cli_append_option(command, "--templates", *folder);
    return command;
}

/* Prints as few commands as will tune the shapes of these winners. A database may be anybody's, so
 * the host and programs that it names go on a line of their own, for the user to look at. */
static void print_commands(json_t *winners, const CliOptions *options) {
    json_auto_t *commands = json_object(); /* by those options, and then by all but the shapes */
    size_t index;
    json_t *row, *lines, *line;
    json_array_foreach (winners, index, row) {
        const StoreWinner winner = store_read_winner(row);
        g_autoptr(GString) start = command_for(&winner, options), reach = g_string_new(NULL);
        cli_copy_options(reach, winner.command,
                         (const char *[]){"--host", "--cc", "--worker", NULL});
        if (!(lines = json_object_get(commands, reach->str)))
            json_object_set_new_nocheck(commands, reach->str, lines = json_object());
        const char *so_far = row_text(lines, start->str);
        g_autoptr(GString) longer = g_string_new(so_far ? so_far : start->str);
        cli_append_option(longer, "--shape", winner.shape);
        json_object_set_new_nocheck(lines, start->str, json_string_nocheck(longer->str));
    }
    const char *reach, *start;
    json_object_foreach (commands, reach, lines)
        json_object_foreach (lines, start, line) {
            g_autofree char *command = table_cell(line, CELL_PLAIN), *more = table_text(reach);
            g_printerr("  %s\n", command);
            if (*more)
                g_printerr("    and if you trust the database, add what its run had:%s\n", more);
        }
}

static void warn_of(json_t *winners, const char *what, const char *advice,
                    const CliOptions *options) {
    const size_t count = json_array_size(winners);
    if (count == 0)
        return;
    g_printerr("warning: %zu winner%s: %s. %s:\n", count, count == 1 ? "" : "s", what, advice);
    print_commands(winners, options);
}

void bake_warn(const Baked *baked, const CliOptions *options) {
    json_t *lapses = json_object_get(baked->record, "lapses");
    warn_of(json_object_get(lapses, "unverified"),
            "not verified with today's template, reference and tolerance, so a default or the "
            "reference serves instead",
            "This tries the old parameters first", options);
    warn_of(json_object_get(lapses, "failed"),
            "failed a verification, so a default or the reference serves instead",
            "The view `verifications` says why, and this finds another", options);
    warn_of(json_object_get(lapses, "template"),
            "the template is missing or no longer suits, so a default or the reference serves "
            "instead",
            "Add its folder with --templates DIR, or find another", options);
    warn_of(json_object_get(baked->record, "stale"),
            "stale, as a later run had another compiler or driver",
            "They ship, and this renews them", options);
    const size_t retired = json_array_size(json_object_get(lapses, "shape"));
    if (retired)
        g_printerr("note: %zu of the stored shapes no longer fit their ops, and are left out\n",
                   retired);
    const int untimed = (int)row_integer(baked->record, "untimed");
    if (untimed)
        g_printerr("note: %d of the winners come from templates that have changed, and were not "
                   "timed again\n",
                   untimed);
    const int missed = (int)row_integer(baked->record, "missed");
    if (missed)
        g_printerr(
            "note: to keep the header small, %d of the shapes get a variant that is over 3%% "
            "slower than their winner, or was not timed on them\n",
            missed);
}

void bake_warn_of_ops(const Baked *baked, const CliOptions *options) {
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(baked->record, "unverified_ops"), index, row) {
        const StoreWinner wanted = store_read_winner(row);
        g_autoptr(GString) command = command_for(&wanted, options);
        g_printerr("warning: %s has no verified kernel, so at most its reference serves. This "
                   "verifies one:\n  %s\n",
                   wanted.op, command->str);
    }
}
