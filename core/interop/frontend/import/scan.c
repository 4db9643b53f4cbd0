#include "base/error.h"
#include "base/text.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/import/foreign.h"
#include "interop/frontend/import/import.h"
#include "interop/frontend/import/logged.h"

#define SUMMARY_OPS 6
#define SUMMARY_INPUTS 3
#define MAX_MARGIN 256

typedef struct {
  GPtrArray *graphs;
  GHashTable *seen; /* from a graph's text to its FbFoundGraph */
} Finds;

static void
found_free (FbFoundGraph *found)
{
  json_object_unref (found->json);
  g_free (found->ops);
  g_free (found->inputs);
  g_free (found);
}

static char *
list_ops (const FbForeign *foreign)
{
  GString *text = g_string_new (NULL);
  for (guint i = 0; i < MIN (foreign->nodes->len, SUMMARY_OPS); i++) {
    const FbForeignNode *node = foreign->nodes->pdata[i];
    const FbFrontendFunction *function = fb_frontend_find_function (fb_foreign_mode (node));
    const char *mode = function ? function->op : fb_foreign_mode (node);
    g_autofree char *tag =
      fb_format_excerpt (g_str_equal (node->tag, "POINTWISE") ? mode : node->tag);
    g_autofree char *op = g_ascii_strdown (tag, -1);
    g_string_append_printf (text, "%s%s", i > 0 ? ", " : "", op);
  }
  if (foreign->nodes->len > SUMMARY_OPS)
    g_string_append_printf (text, " and %u more", foreign->nodes->len - SUMMARY_OPS);
  return g_string_free (text, FALSE);
}

static void
summarise (FbFoundGraph *found)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (FbForeign) foreign = fb_foreign_read (found->json, &error);
  if (!foreign) {
    found->ops = g_strconcat ("unreadable: ", error->message, NULL);
    found->inputs = g_strdup ("");
    return;
  }

  GString *text = g_string_new (NULL);
  found->ops = list_ops (foreign);
  int shown = 0;
  FB_EACH (FbForeignTensor, tensor, foreign->tensors) {
    if (tensor->producer || tensor->type.rank == 0 || shown == SUMMARY_INPUTS)
      continue;
    g_autofree char *type =
      tensor->has_dtype ? fb_type_format (&tensor->type) : fb_type_format_shape (&tensor->type);
    g_string_append_printf (text, "%s%s", shown++ > 0 ? ", " : "", type);
  }
  found->inputs = g_string_free (text, FALSE);
}

static gboolean
check_dialect (JsonObject *json, GError **error)
{
  if (fb_json_get (json, "fuseboard"))
    return fb_fail (error, FB_ERROR_INVALID,
                    "this is a graph file of Fuseboard's own: open it, with no import");
  if (fb_json_get (json, "cudnn_backend_data") && !fb_json_get (json, "nodes"))
    return fb_fail (error, FB_ERROR_INVALID, "this is a compiled plan, without its graph");
  if (!fb_json_get (json, "nodes") || !fb_json_get (json, "tensors"))
    return fb_fail (error, FB_ERROR_INVALID,
                    "this JSON is not cudnn-frontend's, which has \"nodes\" and \"tensors\"");

  JsonObject *first = fb_json_as_object (fb_json_at (fb_json_get_array (json, "nodes"), 0));
  if (fb_json_get (first, "type") && fb_json_get (first, "params"))
    return fb_fail (error, FB_ERROR_INVALID,
                    "this is the outline that cudnn-frontend's Python package prints of a graph "
                    "that is not yet built, and it lacks dtypes and constants. Print the graph "
                    "after graph.validate(), or import the log");

  const char *version = fb_json_get_string (json, "json_version", "1.0");
  if (!g_str_has_prefix (version, "1.") && !g_str_has_prefix (version, "2.")) {
    g_autofree char *shown = fb_format_excerpt (version);
    return fb_fail (error, FB_ERROR_INVALID,
                    "its \"json_version\" is %s, and this release reads 1.0 and 2.0", shown);
  }
  return TRUE;
}

/* A program that builds one graph again and again logs it under a new number each time. */
static void
add_found (JsonObject *taken, guint line, gpointer data)
{
  Finds *finds = data;
  g_autoptr (JsonObject) json = taken;
  g_autoptr (JsonObject) content = fb_json_copy (json);
  fb_json_set (content, "gid", NULL);
  fb_json_set (content, "graph_uid", NULL);
  g_autofree char *text = fb_json_format_object (content, FB_JSON_LINE);

  FbFoundGraph *found = g_hash_table_lookup (finds->seen, text);
  if (!found) {
    found = g_new0 (FbFoundGraph, 1);
    found->json = json_object_ref (json);
    found->line = line;
    summarise (found);
    g_ptr_array_add (finds->graphs, found);
    g_hash_table_insert (finds->seen, g_steal_pointer (&text), found);
  }
  found->repeats++;
}

static const char *
line_start (const char *first, const char *at)
{
  const char *newline = memrchr (first, '\n', at - first);
  return newline ? newline + 1 : first;
}

/* The brace before @key: on its line, or at the end of the line above, since a logger may have put
 * something before each line. Else NULL. */
static const char *
brace_before (const char *first, const char *key)
{
  const char *at = key;
  while (at > first && (at[-1] == ' ' || at[-1] == '\t'))
    at--;
  if (at > first && at[-1] == '{')
    return at - 1;
  if (key - first > MAX_MARGIN && !memchr (key - MAX_MARGIN, '\n', MAX_MARGIN))
    return NULL;

  /* On a line that holds a whole graph, a later key follows a comma. */
  at = at > first && at[-1] == ',' ? first : line_start (first, at);
  while (at > first && g_ascii_isspace (at[-1]))
    at--;
  return at > first && at[-1] == '{' ? at - 1 : NULL;
}

/* The frontend sorts its keys, so each graph opens with "context", or up to release 1.4 with
 * "nodes". Returns the brace, or @end. */
static const char *
find_opening (const char *first, const char *end)
{
  static const char *const keys[] = { "\"context\"", "\"nodes\"" };

  for (const char *at = first; (at = memchr (at, '"', end - at)); at++)
    for (gsize i = 0; i < G_N_ELEMENTS (keys); i++)
      if ((gsize)(end - at) >= strlen (keys[i]) && !memcmp (at, keys[i], strlen (keys[i]))
          && brace_before (first, at))
        return brace_before (first, at);
  return end;
}

/* The text from @at to @end as one line, without the first @margin bytes of each later line. */
static GString *
join_lines (const char *at, const char *end, gsize margin)
{
  GString *text = g_string_new (NULL);

  while (at < end) {
    const char *newline = memchr (at, '\n', end - at), *stop = newline ? newline + 1 : end;
    for (; at < stop; at++)
      if (*at != '\n' && *at != '\r')
        g_string_append_c (text, *at);
    at = stop + MIN (margin, (gsize)(end - stop));
  }
  return text;
}

/* Just past the brace that closes the object at @at, or NULL. */
static const char *
find_closing (const char *at, const char *end)
{
  gboolean in_string = FALSE;
  for (gsize depth = 0; at < end; at++) {
    if (in_string && *at == '\\' && at + 1 < end)
      at++;
    else if (*at == '"')
      in_string = !in_string;
    else if (!in_string && *at == '{')
      depth++;
    else if (!in_string && *at == '}' && --depth == 0)
      return at + 1;
  }
  return NULL;
}

/* Takes @parsed, which may be NULL. */
static JsonObject *
accept_dialect (JsonObject *parsed, GError **error)
{
  g_autoptr (JsonObject) written = parsed;
  g_autoptr (JsonObject) json = written ? fb_foreign_upgrade (written) : NULL;
  return json && check_dialect (json, error) ? g_steal_pointer (&json) : NULL;
}

static JsonObject *
parse_logged (const char *at, const char *limit, GError **error)
{
  const char *closing = find_closing (at, limit);
  if (!closing) {
    fb_fail (error, FB_ERROR_INVALID, "it is cut short");
    return NULL;
  }
  return fb_json_parse_object (at, closing - at, error);
}

static JsonObject *
read_logged (const char *first, const char *at, const char *limit, GError **error)
{
  g_autoptr (GError) fault = NULL;
  JsonObject *json = parse_logged (at, limit, &fault);

  /* A terminal may have wrapped the line, or a launcher put "[rank0]: " before each. */
  const gsize margins[] = { 0, at - line_start (first, at) };
  for (gsize i = 0; !json && i < G_N_ELEMENTS (margins); i++) {
    g_autoptr (GString) line = join_lines (at, limit, margins[i]);
    json = parse_logged (line->str, line->str + line->len, NULL);
  }
  if (!json)
    g_propagate_error (error, g_steal_pointer (&fault));
  return accept_dialect (json, error);
}

static guint
count_lines (const char *at, const char *end)
{
  guint count = 0;
  for (; (at = memchr (at, '\n', end - at)); at++)
    count++;
  return count;
}

/* @first_fault gets what is wrong with the first graph that cannot be read. */
static void
scan_log (Finds *finds, const char *bytes, const char *end, GPtrArray *warnings,
          GError **first_fault)
{
  const char *at = find_opening (bytes, end);
  for (guint line = 1 + count_lines (bytes, at); at < end;) {
    const char *next = find_opening (at + 1, end);
    g_autoptr (GError) fault = NULL;
    JsonObject *json = read_logged (bytes, at, next, &fault);
    if (json) {
      add_found (json, line, finds);
    } else {
      g_prefix_error (&fault, "the graph that starts on line %u cannot be read: ", line);
      if (warnings)
        g_ptr_array_add (warnings,
                         fb_diagnostic_new (FB_SEVERITY_WARNING, NULL, "%s", fault->message));
      if (!*first_fault)
        *first_fault = g_steal_pointer (&fault);
    }
    line += count_lines (at, next);
    at = next;
  }
}

GPtrArray *
fb_import_scan (const char *bytes, gsize length, GPtrArray *warnings, GError **error)
{
  g_autoptr (GPtrArray) graphs = g_ptr_array_new_with_free_func ((GDestroyNotify)found_free);
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GError) not_json = NULL;
  JsonObject *whole = fb_json_parse_object (length ? bytes : "", length, &not_json);
  Finds finds = { graphs, seen };
  if (whole) {
    if (!(whole = accept_dialect (whole, error)))
      return NULL;
    add_found (whole, 1, &finds);
    return g_steal_pointer (&graphs);
  }

  /* The frontend's log says more than cuDNN's does of the same graphs. */
  g_autoptr (GError) fault = NULL;
  if (length > 0)
    scan_log (&finds, bytes, bytes + length, warnings, &fault);
  if (length > 0 && graphs->len == 0) {
    fb_logged_scan_torch (bytes, bytes + length, add_found, &finds);
    fb_logged_scan_api (bytes, bytes + length, add_found, &finds);
  }
  if (graphs->len > 0)
    return g_steal_pointer (&graphs);

  if (fault)
    g_propagate_error (error, g_steal_pointer (&fault));
  else
    fb_fail (error, FB_ERROR_INVALID,
             "it is neither JSON (%s) nor a log that holds a graph. To get a log, run the program "
             "with CUDNN_FRONTEND_LOG_INFO=1 and CUDNN_FRONTEND_LOG_FILE=frontend.log, or "
             "with CUDNN_LOGLEVEL_DBG=3 and CUDNN_LOGDEST_DBG=cudnn.log",
             not_json->message);
  return NULL;
}

GPtrArray *
fb_import_scan_file (const char *path, GPtrArray *warnings, GError **error)
{
  /* A log may be far longer than any one graph, so the limit on JSON files is not for it. */
  g_autofree char *bytes = NULL;
  gsize length;
  if (!g_file_get_contents (g_str_equal (path, "-") ? "/dev/stdin" : path, &bytes, &length, error))
    return NULL;

  GPtrArray *graphs = fb_import_scan (bytes, length, warnings, error);
  if (!graphs) {
    g_autofree char *name = g_filename_display_name (path);
    g_prefix_error (error, "%s: ", name);
  }
  return graphs;
}
