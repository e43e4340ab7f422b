#include "tuner/report/report.h"
#include "tuner/commands/shared/question.h"
#include "tuner/formats/output.h"

#include <stdio.h>

static gboolean print_page(void *page, G_GNUC_UNUSED GError **error) {
    fputs(page, stdout);
    return TRUE;
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *output = NULL;
    gboolean identifying = FALSE;
    const GOptionEntry entries[] = {{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
                                     "Write here (default: report.html)", "FILE"},
                                    {"identifying", 0, 0, G_OPTION_ARG_NONE, &identifying,
                                     "Include host names, user names, command lines and paths",
                                     NULL},
                                    {0}};
    g_auto(Question) question = {0};
    if (!question_parse(command, argc, argv, entries, 0, &question, error) ||
        !question_open(&question, 0, error))
        return FALSE;
    const char *path = output ? output : "report.html";
    g_autofree char *page = report_html(question.store, &question.filter, identifying, error);
    g_clear_pointer(&question.store, store_close);
    if (!page || !output_print(path, question.options.db, print_page, page, error))
        return FALSE;
    if (!report_has_charts())
        g_printerr("warning: the report has tables but no charts; install Chart.js "
                   "(libjs-chart.js) and build tune again\n");
    g_printerr("Wrote %s\n", path);
    return TRUE;
}

const Command command_report = {"report", "[OP...]",
                                "Write the results as one HTML page with charts", run};
