/* Prints rows to stdout as aligned text, as a JSON array of objects, or as CSV. */
#ifndef TUNER_TERMINAL_TABLE_H
#define TUNER_TERMINAL_TABLE_H

#include "tuner/terminal/cli.h"

#include <jansson.h>

/* How a number reads in aligned text. JSON and CSV always have the value itself. */
typedef enum {
    CELL_PLAIN,   /* also any other value: objects read a=1,b=2, arrays a b c, and null - */
    CELL_TIME,    /* milliseconds: 41.2 us, 1.23 ms, 4.56 s */
    CELL_PERCENT, /* a fraction: 12.5% */
    CELL_RATIO,   /* 1.25x */
    CELL_RATE,    /* three significant digits */
    CELL_BYTES    /* 1.5 GiB */
} CellKind;

/* A list of columns ends with {0}. */
typedef struct {
    const char *key;   /* in each row, and the column's name in JSON and CSV */
    const char *title; /* in aligned text; NULL leaves the column to JSON and CSV */
    CellKind kind;
} Column;

/* Prints an array of objects, which it borrows. A missing key is null. Aligned text leaves out
 * columns that are null throughout, and is empty without rows. Fails if stdout does. */
gboolean table_print(OutputFormat format, const Column *columns, json_t *rows, GError **error);

/* The same a row at a time, in bounded memory, and with every column. */
typedef struct Table Table;
Table *table_new(OutputFormat format, const Column *columns);
void table_add(Table *table, json_t *row);
gboolean table_finish(Table *table, GError **error); /* frees it */

/* Prints a result that is no list of rows, with the flags of json_dumpf. */
gboolean table_print_json(json_t *value, size_t style, GError **error);

/* Fails if anything that went to stdout could not be written. */
gboolean table_flush(GError **error);

/* One value as aligned text has it: on one line, with no control characters. */
char *table_cell(json_t *value, CellKind kind);
char *table_text(const char *text);

/* A time, as a CELL_TIME reads. */
char *table_time(double milliseconds);

#endif
