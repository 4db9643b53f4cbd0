/* Text in columns, for the terminal. */
#pragma once

#include <glib.h>

typedef struct _FbTable FbTable;

/* The headings, then NULL. One that starts with ">" heads a column that is aligned right. */
FbTable *fb_table_new (const char *heading, ...) G_GNUC_NULL_TERMINATED;
void fb_table_free (FbTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTable, fb_table_free)

/* Adds a column, before any cell. */
void fb_table_add_column (FbTable *table, const char *heading);
/* Each adds the next cell, row by row. NULL is an empty one. */
void fb_table_add (FbTable *table, const char *text);
void fb_table_take (FbTable *table, char *text);
/* To stdout. Prints nothing if there are no rows. */
void fb_table_print (FbTable *table);
