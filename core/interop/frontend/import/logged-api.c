/* Splits cuDNN's API log, which CUDNN_LOGLEVEL_DBG=3 turns on, into records:
 *
 *   I! CuDNN (v91900) function cudnnConvolutionForward() called:
 *   i!     xDesc: type=cudnnTensorDescriptor_t:
 *   i!         dimA: type=int; val=[2,8,6,6];
 */
#include "interop/frontend/import/logged.h"

#define MAX_DEPTH 12

typedef struct {
  FbLoggedFunc found;
  gpointer data;

  char *function; /* of the record being read, or NULL to pass over it */
  guint line;
  JsonObject *open[MAX_DEPTH]; /* the record, and the descriptors that the next field may be in */
  gsize indents[MAX_DEPTH];
  int depth;
  JsonArray *operations;

  /* The text of a graph lacks fields, so it waits in case the same graph follows as JSON. */
  JsonObject *pending;
  guint pending_line;
  gboolean has_finalized;
} Scanner;

static JsonNode *
read_scalar (const char *text)
{
  char *rest;
  gint64 whole;

  if (g_ascii_string_to_signed (text, 10, G_MININT64, G_MAXINT64, &whole, NULL))
    return fb_json_int (whole);
  if (g_str_equal (text, "true") || g_str_equal (text, "false"))
    return fb_json_bool (*text == 't');
  if (g_str_equal (text, "NULL_PTR"))
    return fb_json_null ();

  double real = g_ascii_strtod (text, &rest);
  if (rest > text && !*rest)
    return fb_json_real (real);
  /* An enum is its name, and then its number in brackets. */
  return fb_json_take_string (g_utf8_make_valid (text, (gssize)strcspn (text, " ")));
}

static JsonNode *
read_value (char *text)
{
  if (*text == '{')
    return fb_json_parse (text, -1, NULL);
  if (*text != '[')
    return read_scalar (text);

  JsonArray *list = json_array_new ();
  g_auto (GStrv) entries = g_strsplit_set (text, "[], ", -1);
  for (char **entry = entries; *entry; entry++)
    if (**entry)
      json_array_add_element (list, read_scalar (*entry));
  return fb_json_from_array (list);
}

/* @text is what follows "i!". */
static void
read_field (Scanner *self, char *text)
{
  gsize indent = strspn (text, " \t");
  char *type = strstr (text, ": type="), *value = strstr (text, "; val=");
  if (!type)
    return;

  while (self->depth > 0 && self->indents[self->depth] >= indent)
    self->depth--;
  JsonObject *owner = self->open[self->depth];
  g_autofree char *key = g_utf8_make_valid (text + indent, type - text - (gssize)indent);
  char *last = text + strlen (g_strchomp (text)) - 1;
  if (*last == ';' || *last == ':')
    *last = '\0';

  if (value) {
    fb_json_set (owner, key, read_value (value + strlen ("; val=")));
  } else if (self->depth + 1 < MAX_DEPTH) {
    JsonObject *descriptor =
      fb_json_object (FB_LOGGED_KIND, read_scalar (type + strlen (": type=")), NULL);
    if (g_str_equal (key, "operation"))
      json_array_add_object_element (self->operations, descriptor);
    else
      fb_json_set (owner, key, fb_json_from_object (descriptor));
    self->open[++self->depth] = descriptor;
    self->indents[self->depth] = indent;
  }
}

static void
flush (Scanner *self)
{
  if (self->pending)
    self->found (g_steal_pointer (&self->pending), self->pending_line, self->data);
}

static void
end_record (Scanner *self)
{
  g_autofree char *function = g_steal_pointer (&self->function);
  g_autoptr (JsonObject) record = g_steal_pointer (&self->open[0]);
  g_autoptr (JsonArray) operations = g_steal_pointer (&self->operations);
  if (!function)
    return;

  JsonObject *json = fb_json_get_object (fb_json_get_object (record, "apiLog"), "operationGraph");
  JsonObject *graph = fb_logged_from_json (json);
  if (graph)
    g_clear_pointer (&self->pending, json_object_unref);
  else
    graph = fb_logged_from_operations (operations);
  if (graph)
    self->has_finalized |= g_str_has_prefix (function, "cudnnBackendFinalize");
  else
    graph = fb_logged_from_call (function, record);
  if (!graph)
    return;

  flush (self);
  self->pending = graph;
  self->pending_line = self->line;
  if (json || fb_json_length (operations) == 0)
    flush (self);
}

/* A graph is logged when it is finalized, and again with each engine and each run. Those count
 * only in an excerpt that lacks the first. */
static void
start_record (Scanner *self, const char *name, guint line)
{
  end_record (self);
  g_autofree char *function = g_strndup (name, strcspn (name, "("));
  if (self->has_finalized && g_str_has_prefix (function, "cudnnBackend")
      && !g_str_equal (function, "cudnnBackendFinalize")
      && !g_str_equal (function, "cudnnBackendFinalizeGraphVisualize"))
    return;

  self->function = g_steal_pointer (&function);
  self->line = line;
  self->open[0] = json_object_new ();
  self->depth = 0;
  self->operations = json_array_new ();
}

void
fb_logged_scan_api (const char *at, const char *end, FbLoggedFunc found, gpointer data)
{
  Scanner self = { found, data };

  for (guint line = 1; at < end; line++) {
    const char *stop = memchr (at, '\n', end - at);
    g_autofree char *text = g_strndup (at, (stop ? stop : end) - at);
    const char *heading = strstr (text, "! CuDNN ("), *name = strstr (text, ") function ");
    char *field = strstr (text, "i! ");

    if (heading && name)
      start_record (&self, name + strlen (") function "), line);
    else if (field && self.function)
      read_field (&self, field + strlen ("i!"));
    at = stop ? stop + 1 : end;
  }
  end_record (&self);
  flush (&self);
}
