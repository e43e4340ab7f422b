/* Who races whom, and when: challenges during the search, finals, and the other shapes' winners. */
#include "tuner/session/race.h"

#include "tuner/requests.h"
#include "tuner/table.h"

enum { MAX_FINALISTS = 16, MAX_CHALLENGERS = 3 };
#define WITHIN_REACH 1.25   /* of the best time, which earns a place in the finals */
#define FINALS_SHARE 0.15   /* of the time spent on a task */
#define FIRST_CHALLENGE 5.0 /* seconds into a run */
#define DEAR_ROUND 0.1      /* seconds */
#define LONGEST_FINALS 30.0
#define HOPELESS_GUEST 20 /* times the champion's */

gboolean contest_crown(Task *task, Entry *entry, GError **error) {
    Session *session = task->session;
    g_autofree char **ties = g_new0(char *, task->ties->len + 1);
    for (guint i = 0; i < task->ties->len; i++)
        ties[i] = task->ties->pdata[i];
    if (!store_crown(session->store, task->bench->run, task->id, entry->variant->hash, ties, error))
        return FALSE;
    task->pace.count = 0;
    task->needs_race = FALSE;
    if (entry == task->champion)
        return TRUE;
    task->champion = entry;
    task->inherited = FALSE;
    session->has_winner = TRUE;
    g_autofree char *time = table_time(entry->time_ms);
    g_autofree char *params =
        request_params_text(entry->variant->template_name, entry->variant->params);
    progress_log(session->progress, "%s: new winner at %s: %s", task->title, time, params);
    return TRUE;
}

/* Up to `most` entries that could take the champion's place, most promising first. */
static GPtrArray *find_rivals(Task *task, double below_ms, guint most, gboolean untested) {
    task_prune(task);
    GPtrArray *rivals = g_ptr_array_new();
    for (guint i = 0; i < task->entries->len && rivals->len < most; i++) {
        Entry *entry = task->entries->pdata[i];
        if (entry == task->champion || !task_can_win(task, entry) ||
            entry->promise_ms >= below_ms || (untested && entry->final))
            continue;
        g_ptr_array_add(rivals, entry);
        below_ms = MIN(below_ms, WITHIN_REACH * entry->promise_ms);
    }
    return rivals;
}

Entry *contest_far_ahead(Task *task) {
    if (!task->champion || task->needs_race)
        return NULL;
    g_autoptr(GPtrArray) rivals =
        find_rivals(task, task->champion->time_ms / RACE_WIDE_LEAD, 1, TRUE);
    return rivals->len ? rivals->pdata[0] : NULL;
}

static gboolean try_walkover(Task *task, Entry *rival, GError **error) {
    const Entry *holder = task->champion;
    g_autoptr(GPtrArray) variants = g_ptr_array_new();
    g_ptr_array_add(variants, rival->variant);
    if (!request_compile(task->bench->worker, variants, TRUE, error) ||
        !trial_enter(task, rival->variant, (WorkerEffort){.min_samples = 1}, error))
        return FALSE;
    if (!task_can_win(task, rival) || RACE_WIDE_LEAD * rival->time_ms >= holder->time_ms)
        return TRUE;
    /* The champion's stored time may have been taken under load. If so, a race puts it right. */
    g_auto(WorkerResult) beside = {0};
    if (!trial_retime(task, holder, &beside, error))
        return FALSE;
    task->needs_race = !(RACE_WIDE_LEAD * rival->time_ms < beside.time_ms);
    if (task->needs_race)
        return TRUE;
    progress_log(task->session->progress, "%s: a variant is far ahead, and wins without a race",
                 task->title);
    g_ptr_array_set_size(task->ties, 0);
    return contest_crown(task, rival, error);
}

gboolean contest_walkover(Task *task, GError **error) {
    Entry *rival = contest_far_ahead(task);
    Session *session = task->session;
    const double deadline = session->deadline;
    session->deadline = session_overtime(session);
    const gboolean ok = !rival || try_walkover(task, rival, error);
    session->deadline = deadline;
    return ok;
}

gboolean contest_spare_a_race(Task *task, GError **error) {
    const gboolean dear = task->champion && trial_retime_seconds(task->champion) >= DEAR_ROUND;
    return !dear || task->inherited || contest_walkover(task, error);
}

gboolean contest_challenge(Task *task, GError **error) {
    while (!task->champion) {
        g_autoptr(GPtrArray) best = find_rivals(task, INFINITY, 1, FALSE);
        if (best->len == 0)
            return TRUE;
        if (!race_run(task, best, (RaceRules){0}, error))
            return FALSE;
        ((Entry *)best->pdata[0])->failed |= !task->champion;
    }
    /* A challenge protects against a killed run, which is not worth much of the search's time. */
    const double searched = task->seconds - task->contest_seconds;
    if (task->contest_seconds > 0.1 * searched || session_now(task->session) < FIRST_CHALLENGE)
        return TRUE;
    g_autoptr(GPtrArray) rivals =
        find_rivals(task, task->champion->time_ms / RACE_CLEAR_LEAD,
                    task->vetting_seconds < 0.02 * searched ? MAX_CHALLENGERS : 1, TRUE);
    return rivals->len == 0 || race_run(task, rivals, (RaceRules){0}, error);
}

/* ---- Finals ---- */

double contest_finals_seconds(const Task *task) {
    if (task->kind != TASK_SEARCH || task->entries->len == 0)
        return 0;
    const Entry *pace = task->champion ? task->champion : task->entries->pdata[0];
    const double asked = task->session->options->finals;
    /* Until its search starts, a shape has only its winner to time again. */
    if (task->champion && !task->search && !asked)
        return 6 * trial_retime_seconds(pace);
    const double rounds = asked ? asked : MIN(LONGEST_FINALS, FINALS_SHARE * task->seconds);
    const double vetting = MAX(task->vetting_seconds, task->evaluation_seconds);
    const double fewest = 6 * MIN(task->entries->len, 4) * trial_retime_seconds(pace);
    return 1.5 * vetting + MAX(rounds, fewest);
}

/* Gains are stated over the default and the landmarks, so they run too unless that is dear. One
 * that looks no slower than the champion always runs. */
static void add_yardsticks(const Task *task, GPtrArray *rivals, double seconds) {
    GHashTableIter labels;
    g_hash_table_iter_init(&labels, task->labels);
    for (void *label; g_hash_table_iter_next(&labels, &label, NULL);) {
        Entry *entry = task_labelled(task, label);
        if (entry && entry != task->champion && !g_ptr_array_find(rivals, entry, NULL) &&
            (trial_retime_seconds(entry) < seconds / 40 ||
             entry->time_ms <= task->champion->time_ms))
            g_ptr_array_add(rivals, entry);
    }
}

gboolean contest_finals(Task *task, double seconds, GError **error) {
    const double until = session_now(task->session) + seconds;
    if (!(task->champion ? contest_spare_a_race : contest_challenge)(task, error))
        return FALSE;
    if (task->champion && (task->evaluations > 0 || task->session->options->finals)) {
        const double rounds =
            (seconds - task->vetting_seconds) / trial_retime_seconds(task->champion);
        g_autoptr(GPtrArray) rivals =
            find_rivals(task, WITHIN_REACH * task->champion->time_ms,
                        (guint)CLAMP(rounds / 12, 2, MAX_FINALISTS - 2), FALSE);
        add_yardsticks(task, rivals, seconds);
        if (!race_run(task, rivals, (RaceRules){0.9 * seconds, .decisive = TRUE}, error))
            return FALSE;
    }
    /* A first time that still looks better than the winner's was lucky, or deserves to win. */
    while (task->champion) {
        const double left = until - session_now(task->session);
        g_autoptr(GPtrArray) rivals =
            find_rivals(task, task->champion->time_ms, MAX_FINALISTS - 1, TRUE);
        if (rivals->len == 0 || left < task->vetting_seconds)
            break;
        /* So few rounds must not overturn the finals by chance. */
        if (!race_run(task, rivals, (RaceRules){left / 2, .after_finals = TRUE}, error))
            return FALSE;
        if (!((Entry *)rivals->pdata[0])->final && !((Entry *)rivals->pdata[0])->failed)
            break; /* there was no time for enough of them */
    }
    return TRUE;
}

/* ---- The winners of other shapes ---- */

/* Those (Variant *) that are not yet stored as vetted on this one. */
static GPtrArray *find_guests(const Task *task) {
    GPtrArray *guests = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *tasks = task->session->tasks;
    for (guint i = 0; task->champion && i < tasks->len; i++) {
        const Task *other = tasks->pdata[i];
        if (!task_is_sibling(task, other) || !other->champion)
            continue;
        Variant *variant = other->champion->variant;
        const Known *known = task_known(task, variant->hash);
        if (!(known && known->complete) && g_hash_table_add(seen, variant->hash) &&
            !g_str_equal(variant->hash, task->champion->variant->hash))
            g_ptr_array_add(guests, variant_ref(variant));
    }
    return guests;
}

double contest_guests_seconds(const Task *task) {
    /* Any other shape that is being searched may yet end with a winner of its own. */
    int others = 0;
    for (guint i = 0; task->champion && i < task->session->tasks->len; i++) {
        const Task *other = task->session->tasks->pdata[i];
        others +=
            other != task && task_is_sibling(task, other) &&
            (other->search || (other->champion && !g_str_equal(other->champion->variant->hash,
                                                               task->champion->variant->hash)));
    }
    if (others == 0)
        return 0;
    return task->evaluation_seconds + 10 * (others + 1) * trial_retime_seconds(task->champion);
}

gboolean contest_guests(Task *task, double seconds, GError **error) {
    const double until = session_now(task->session) + seconds;
    g_autoptr(GPtrArray) guests = find_guests(task);
    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    for (guint i = 0; i < guests->len && task->champion; i++) {
        Variant *guest = guests->pdata[i];
        /* One that is made for other choices has other text here. */
        g_autoptr(Variant) own = task_generate(task, guest->template_name, guest->params, NULL);
        const Known *known = task_known(task, guest->hash);
        const WorkerEffort effort = {.slow_ms = HOPELESS_GUEST * task->champion->time_ms};
        if ((own && !g_str_equal(own->hash, guest->hash)) ||
            (known && known->time_ms > effort.slow_ms))
            continue;
        if (!trial_enter(task, guest, effort, error))
            return FALSE;
        Entry *entry = task_entry(task, guest->hash);
        if (!entry || entry->failed || !task->champion)
            continue;
        entry->eligible &= own != NULL;
        if (entry->promise_ms < WITHIN_REACH * task->champion->time_ms)
            g_ptr_array_add(rivals, entry);
    }
    const RaceRules rules = {until - session_now(task->session), .after_finals = TRUE};
    return rivals->len == 0 || rules.seconds <= 0 || race_run(task, rivals, rules, error);
}
