/* Chooses which points of some spaces to measure next: ask for points, then tell their times. */
#ifndef TUNER_SEARCH_SEARCH_H
#define TUNER_SEARCH_SEARCH_H

#include "generator/generator.h"
#include "tuner/search/point.h"

typedef enum {
    SEARCH_AUTO,       /* exhaustive when the spaces are small, else the model */
    SEARCH_MODEL,      /* by expected improvement under a Gaussian process */
    SEARCH_EXHAUSTIVE, /* every point, in random order */
    SEARCH_RANDOM,
} SearchStrategy;

/* Parses "auto", "model", "exhaustive" or "random"; NULL is "auto". Fails with a G_OPTION_ERROR. */
gboolean search_parse_strategy(const char *name, SearchStrategy *strategy, GError **error);
const char *search_strategy_name(SearchStrategy strategy);

typedef struct Search Search;

/* Searches `spaces` (Space *, at least one point in all), and keeps a reference to the array. Every
 * strategy first hands out the `starts` of each space. Equal seeds and times give equal choices. */
Search *search_new(GPtrArray *spaces, SearchStrategy strategy, guint32 seed);
void search_free(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

/* The strategy in use, never SEARCH_AUTO. */
SearchStrategy search_strategy(const Search *search);

/* Finds the point with this template and these parameters ("isa" included), in constant time. */
gboolean search_find(const Search *search, const char *template_name, json_t *params,
                     SearchPoint *found);

/* Queues a point to be handed out before any that the strategy chooses, unless it has been. */
void search_start_with(Search *search, SearchPoint point);

/* ---- Warm starts: all before the first search_ask ---- */

/* Adds a measurement of a related problem: another shape, another device or stale code. `source`
 * is any text that is equal for times that can be compared with one another; only their order
 * counts, and the search learns which sources to believe. Parameters may be missing, unknown or
 * have values that the space lacks, and "isa" is ignored. An unknown template is skipped.
 * Give the most similar source first: its winner is handed out before all other points. */
void search_warm(Search *search, const char *source, const char *template_name, json_t *params,
                 double time);

/* ---- The loop ---- */

/* How many points to ask for now. It grows with the results told, up to SEARCH_MAX_BATCH. */
enum { SEARCH_MAX_BATCH = 64 };
size_t search_batch_size(const Search *search);

/* Writes up to `count` points that were never handed out or told, and returns how many: 0 when
 * none is left. Points may be told in any order, or never, and more may be asked for meanwhile. */
size_t search_ask(Search *search, SearchPoint *points, size_t count);

/* Records a time in any unit, or SEARCH_FAILED. For a variant dropped as slow, give its one sample.
 * The point need not have been asked for, which is how results already known come in, and a later
 * time for the same point replaces the earlier one. */
void search_tell(Search *search, SearchPoint point, double time);

typedef struct {
    SearchPoint point;
    double time;
} SearchResult;

/* The same for many results (SearchResult), oldest first, in far less time than one by one. */
void search_tell_all(Search *search, const GArray *results);

/* ---- For scheduling ---- */

/* How many points were never handed out or told. */
size_t search_remaining(const Search *search);

/* The fraction of the best time that one more evaluation may be expected to save: 1 until some
 * point has worked, 0 when none is left, and otherwise positive and falling as the search stalls.
 * It is cheap, and comparable between searches. */
double search_expected_gain(const Search *search);

#endif
