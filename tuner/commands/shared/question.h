/* What the commands that question the database share: [OP...] --target --shape, and the store. */
#ifndef TUNER_COMMANDS_SHARED_QUESTION_H
#define TUNER_COMMANDS_SHARED_QUESTION_H

#include "db/query.h"
#include "tuner/terminal/cli.h"

typedef struct {
    CliOptions options;
    StoreFilter filter;
    Store *store;
} Question;

void question_clear(Question *question);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Question, question_clear)

/* Parses into a zeroed `question`, as cli_parse does. */
gboolean question_parse(const Command *command, int argc, char **argv, const GOptionEntry *entries,
                        CliGroups groups, Question *question, GError **error);

/* Takes the arguments from `first_op` on as ops, and opens one snapshot of the database. */
gboolean question_open(Question *question, int first_op, GError **error);

#endif
