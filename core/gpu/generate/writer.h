/* The body of a CUDA function, as a list of constants that are each worked out once.
 *
 * The function defines the types Index and Signed, of 32 or 64 bits. All text lasts as long as the
 * writer. */
#pragma once

#include "plan/index/index.h"
#include "tensor/dtype.h"

typedef struct {
  FbIndexPool *pool;
  GPtrArray *lines;  /* of char */
  GPtrArray *scopes; /* of GHashTable, from GBytes to whatever is remembered */
  GPtrArray *owned;
  guint n_names;
} FbWriter;

FbWriter *fb_writer_new (void);
void fb_writer_free (FbWriter *w);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbWriter, fb_writer_free)

/* Hands over @memory, to be freed with @w. */
gpointer fb_writer_own (FbWriter *w, gpointer memory);
const char *fb_write_text (FbWriter *w, const char *format, ...) G_GNUC_PRINTF (2, 3);
const char *fb_write_real (FbWriter *w, double value);
/* A name that is not in use. */
const char *fb_write_name (FbWriter *w);
/* FB_BF16 for "bf16" and the prefix "FB_". */
const char *fb_write_constant (FbWriter *w, const char *prefix, const char *name);
/* "float", "double" or "i64". */
const char *fb_arithmetic_type (FbDtype dtype);

void fb_write_line (FbWriter *w, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* The name of a constant of @type with that value: a new one, unless one is in scope. */
const char *fb_write_let (FbWriter *w, const char *type, const char *format, ...)
  G_GNUC_PRINTF (3, 4);
/* A block, behind a head such as "if (x)". What is remembered in it is forgotten at its end. */
void fb_write_open (FbWriter *w, const char *head);
void fb_write_close (FbWriter *w);
/* Opens a loop of @turns, unless that is 1, and returns its counter. fb_write_close ends it. */
const FbIndex *fb_write_loop (FbWriter *w, gint64 turns);

gpointer fb_writer_recall (const FbWriter *w, gconstpointer key, gsize size);
void fb_writer_remember (FbWriter *w, gconstpointer key, gsize size, gconstpointer value);

/* An expression of type Index, which has wrapped if @x is negative. */
const char *fb_write_index (FbWriter *w, const FbIndex *x);
/* The number from 0 to below @extent that @text gives. */
const FbIndex *fb_write_variable (FbWriter *w, const char *text, gint64 extent);
/* The number from 0 to below @extent that is nearest to @x. */
const FbIndex *fb_write_clamp (FbWriter *w, const FbIndex *x, gint64 extent);

/* A guard is the name of a bool, or NULL for true, or this. */
extern const char fb_never[];
/* The guard that holds where @guard does and @x is from 0 to below @extent. */
const char *fb_write_within (FbWriter *w, const char *guard, const FbIndex *x, gint64 extent);
/* A constant of @type that is @yes where @guard holds, and else @no. */
const char *fb_write_choice (FbWriter *w, const char *type, const char *guard, const char *yes,
                             const char *no);
