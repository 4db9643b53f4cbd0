#include "gpu/generate/writer.h"

#define WHOLE "%" G_GINT64_FORMAT

const char fb_never[] = "false";

static void
push_scope (FbWriter *w)
{
  g_ptr_array_add (w->scopes, g_hash_table_new_full (g_bytes_hash, g_bytes_equal,
                                                     (GDestroyNotify)g_bytes_unref, NULL));
}

FbWriter *
fb_writer_new (void)
{
  FbWriter *w = g_new0 (FbWriter, 1);

  w->pool = fb_index_pool_new ();
  w->lines = g_ptr_array_new ();
  w->scopes = g_ptr_array_new_with_free_func ((GDestroyNotify)g_hash_table_unref);
  w->owned = g_ptr_array_new_with_free_func (g_free);
  push_scope (w);
  return w;
}

void
fb_writer_free (FbWriter *w)
{
  fb_index_pool_free (w->pool);
  g_ptr_array_unref (w->lines);
  g_ptr_array_unref (w->scopes);
  g_ptr_array_unref (w->owned);
  g_free (w);
}

gpointer
fb_writer_own (FbWriter *w, gpointer memory)
{
  g_ptr_array_add (w->owned, memory);
  return memory;
}

#define FORMATTED(w, format)                                                                       \
  ({                                                                                               \
    va_list args;                                                                                  \
    va_start (args, format);                                                                       \
    char *formatted = g_strdup_vprintf (format, args);                                             \
    va_end (args);                                                                                 \
    (char *)fb_writer_own (w, formatted);                                                          \
  })

const char *
fb_write_text (FbWriter *w, const char *format, ...)
{
  return FORMATTED (w, format);
}

const char *
fb_write_real (FbWriter *w, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isfinite (value))
    return isnan (value) ? "FB_NAN" : value > 0 ? "FB_INF" : "(-FB_INF)";
  if (value == 0 && !signbit (value))
    return "0";
  return fb_write_text (w, "%s", g_ascii_formatd (digits, sizeof digits, "%.16e", value));
}

const char *
fb_write_name (FbWriter *w)
{
  return fb_write_text (w, "v%u", w->n_names++);
}

const char *
fb_write_constant (FbWriter *w, const char *prefix, const char *name)
{
  return fb_write_text (w, "%s%s", prefix, (char *)fb_writer_own (w, g_ascii_strup (name, -1)));
}

const char *
fb_arithmetic_type (FbDtype dtype)
{
  return dtype == FB_F64 ? "double" : fb_dtype_is_float (dtype) ? "float" : "i64";
}

void
fb_write_line (FbWriter *w, const char *format, ...)
{
  g_ptr_array_add (w->lines, FORMATTED (w, format));
}

gpointer
fb_writer_recall (const FbWriter *w, gconstpointer key, gsize size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (key, size);
  gpointer value = NULL;

  for (guint i = 0; i < w->scopes->len && !value; i++)
    value = g_hash_table_lookup (w->scopes->pdata[i], bytes);
  return value;
}

void
fb_writer_remember (FbWriter *w, gconstpointer key, gsize size, gconstpointer value)
{
  g_hash_table_insert (w->scopes->pdata[w->scopes->len - 1], g_bytes_new (key, size),
                       (gpointer)value);
}

const char *
fb_write_let (FbWriter *w, const char *type, const char *format, ...)
{
  const char *value = FORMATTED (w, format), *key = fb_write_text (w, "%s %s", type, value);
  const char *name = fb_writer_recall (w, key, strlen (key));

  if (!name) {
    name = fb_write_name (w);
    fb_write_line (w, "const %s %s = %s;", type, name, value);
    fb_writer_remember (w, key, strlen (key), name);
  }
  return name;
}

void
fb_write_open (FbWriter *w, const char *head)
{
  fb_write_line (w, "%s {", head);
  push_scope (w);
}

void
fb_write_close (FbWriter *w)
{
  fb_write_line (w, "}");
  g_ptr_array_set_size (w->scopes, (int)w->scopes->len - 1);
}

const FbIndex *
fb_write_loop (FbWriter *w, gint64 turns)
{
  const char *name = fb_write_name (w);

  fb_write_open (w, turns > 1 ? fb_write_text (w, "FB_LOOP (%s, " WHOLE ")", name, turns) : "");
  return fb_index_variable (w->pool, name, turns);
}

const char *
fb_write_index (FbWriter *w, const FbIndex *x)
{
  g_autoptr (GString) sum = g_string_new (NULL);

  g_string_printf (sum, WHOLE, x->constant);
  for (const FbIndexTerm *term = x->terms; term < x->terms + x->n_terms; term++) {
    const FbVariable *v = term->variable;

    g_string_append_printf (sum, " %c " WHOLE " * %s", term->factor < 0 ? '-' : '+',
                            ABS (term->factor),
                            v->name ? v->name
                                    : fb_write_let (w, "Index", "%s / " WHOLE,
                                                    fb_write_index (w, v->dividend), v->divisor));
  }
  return fb_write_text (w, "Index (%s)", sum->str);
}

const FbIndex *
fb_write_variable (FbWriter *w, const char *text, gint64 extent)
{
  return extent > 1 ? fb_index_variable (
           w->pool, fb_write_let (w, "Index", "%s /* < " WHOLE " */", text, extent), extent)
                    : fb_index_constant (w->pool, 0);
}

const FbIndex *
fb_write_clamp (FbWriter *w, const FbIndex *x, gint64 extent)
{
  if (x->low >= 0 && x->high < extent)
    return x;
  if (x->high <= 0 || x->low >= extent - 1)
    return fb_index_constant (w->pool, x->high <= 0 ? 0 : extent - 1);
  return fb_write_variable (
    w, fb_write_text (w, "fb_clamp<Signed> (%s, " WHOLE ")", fb_write_index (w, x), extent - 1),
    extent);
}

static const char *
unless_negative (FbWriter *w, const char *guard, const FbIndex *x)
{
  if (guard == fb_never || x->high < 0)
    return fb_never;
  if (x->low >= 0)
    return guard;
  return fb_write_let (w, "bool", "%s & Signed (%s) >= 0", guard ? guard : "true",
                       fb_write_index (w, fb_index_sign (x)));
}

const char *
fb_write_within (FbWriter *w, const char *guard, const FbIndex *x, gint64 extent)
{
  return unless_negative (w, unless_negative (w, guard, x), fb_index_scale (x, -1, extent - 1));
}

const char *
fb_write_choice (FbWriter *w, const char *type, const char *guard, const char *yes, const char *no)
{
  if (!guard || guard == fb_never)
    return fb_write_let (w, type, "%s", guard ? no : yes);
  return fb_write_let (w, type, "%s ? (%s) %s : (%s) %s", guard, type, yes, type, no);
}
