/* The HTML report: tables are written here, and tuner/report/assets/report.js draws the charts. */
#ifndef TUNER_REPORT_REPORT_H
#define TUNER_REPORT_REPORT_H

#include "db/store.h"

/* The whole page, which loads nothing from elsewhere. */
char *report_html(Store *store, const StoreFilter *filter, gboolean identifying, GError **error);

/* Whether Chart.js was found when `tune` was built. */
gboolean report_has_charts(void);

#endif
