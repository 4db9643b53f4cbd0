/* Writing Python and C++. Whatever a user wrote enters the code through these alone, so that it
 * stays text. */
#pragma once

#include "base/each.h"

/* Hands out names that differ from each other. */
typedef struct _FbNames FbNames;

typedef enum { FB_NAMES_TEXT, FB_NAMES_PYTHON, FB_NAMES_CPP } FbNamesKind;

FbNames *fb_names_new (FbNamesKind kind);
void fb_names_free (FbNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbNames, fb_names_free)
/* A name like @wish, which lasts as long as @names. For a language it is an identifier, and none
 * that the language or our templates use. */
const char *fb_names_claim (FbNames *names, const char *wish);

/* A string literal that both languages read as @text. */
char *fb_code_quote (const char *text);
/* A number with a decimal point, or an infinity or NaN as the language writes it. */
char *fb_code_real (FbNamesKind language, double value);
/* "1, 2, 3", between the two characters of @brackets; "(1,)" for a tuple of one. */
char *fb_code_ints (const char *brackets, const gint64 *values, int count);

/* Lines of comment, each after @lead, such as "    # ". */
void fb_code_comment (GString *out, const char *lead, const char *format, ...) G_GNUC_PRINTF (3, 4);

/* A list of strings that it owns, and a way to add one. */
GPtrArray *fb_code_list (void);
void fb_code_add (GPtrArray *list, const char *format, ...) G_GNUC_PRINTF (2, 3);
char *fb_code_join (GPtrArray *list);
/* @head, @items with commas and @tail: on one line if they fit, else with the items indented. */
void fb_code_call (GString *out, int indent, const char *head, GPtrArray *items, const char *tail);

/* The text of a file in templates/. */
const char *fb_code_template (const char *name);
/* A Python file: @heading, the imports, @body, and the helpers that it calls. */
GString *fb_code_assemble_python (const char *heading, const char *body);
