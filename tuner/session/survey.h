/* The stage that tunes the ranges of one op on one site, through shapes that it draws from them.
 *
 * Building a variant costs far more than timing one, so a drawn shape mostly times the winners of
 * the shapes around it. Brief searches, where those look poor, add to the winners. They come first,
 * since each new winner has to be timed on the shapes that were drawn before it. */
#ifndef TUNER_SESSION_SURVEY_H
#define TUNER_SESSION_SURVEY_H

#include "tuner/session/plan.h"
#include "tuner/session/roster.h"

typedef struct Survey Survey;

/* A Survey * for each site and op of the plan's ranges. */
GPtrArray *surveys_new(Plan *plan, Roster *roster);

/* Its claim on the run's time, where a named shape's is its weight or 1. */
double survey_part(const Survey *survey);

/* Takes up the roster's jobs for its op and site, and the shapes that earlier runs drew from its
 * ranges. It can expect about `seconds` in all. */
gboolean survey_begin(Survey *survey, double seconds, GError **error);

double survey_seconds_spent(const Survey *survey);
gboolean survey_can_go_on(const Survey *survey);

/* Draws a shape, or searches one, with no batch after `limit`. */
gboolean survey_take_turn(Survey *survey, double limit, GError **error);

/* Times the winners where they are missing, and on more shapes, and then estimates the regret, all
 * by about the time `until`. The second says how long it would like for that. */
gboolean survey_close(Survey *survey, double until, GError **error);
double survey_closing_seconds(const Survey *survey);

#endif
