/* What the file holds besides its nodes. */
#include "graph/private.h"

const char *const fb_header_keys[] = { "$schema", "fuseboard", "title",  "note",  "dims", "seed",
                                       "tf32",    "nodes",     "frames", "notes", "pins", NULL };

static const char *const box_keys[] = { [FB_BOX_FRAME] = "frames", [FB_BOX_NOTE] = "notes" };
static const char *const box_text_keys[] = { [FB_BOX_FRAME] = "title", [FB_BOX_NOTE] = "text" };

#define MOST_ERRORS 100
#define ADD_ERROR(graph, ...)                                                                      \
  g_ptr_array_add ((graph)->diagnostics, fb_diagnostic_new (FB_SEVERITY_ERROR, NULL, __VA_ARGS__))

/* A dimension may be an expression of others, written in any order. */
static FbDims *
resolve_dims (JsonObject *written)
{
  FbDims *known = fb_dims_new ();
  gboolean progress = TRUE;

  for (int budget = 1000000; progress && budget > 0;) {
    progress = FALSE;
    FB_JSON_EACH_MEMBER (name, value, written) {
      FbFraction exact;

      budget--;
      if (!fb_dims_get (known, name, NULL) && fb_expr_read_fraction (value, known, &exact, NULL)) {
        fb_dims_set (known, name, exact);
        progress = TRUE;
      }
    }
  }
  return known;
}

static void
read_dims (FbGraph *graph)
{
  JsonObject *written = fb_json_get_object (graph->header, "dims");
  g_autoptr (FbDims) known = resolve_dims (written), old = graph->dims;

  graph->dims = fb_dims_new ();
  FB_JSON_EACH_MEMBER (name, value, written) {
    g_autoptr (GError) error = NULL;
    FbFraction exact;

    if (graph->diagnostics->len >= MOST_ERRORS
        && !(fb_dims_get (known, name, NULL) && fb_dims_check_name (name, NULL)))
      continue;
    if (!fb_dims_check_name (name, &error))
      ADD_ERROR (graph, "%s", error->message);
    else if (!fb_expr_read_fraction (value, known, &exact, &error))
      ADD_ERROR (graph, "The dimension %s has no value: %s", name, error->message);
    else
      fb_dims_set (graph->dims, name, exact);
  }
  fb_graph_dims_changed (graph, old);
}

static void
check_type (FbGraph *graph, const char *key, gboolean fits, FbSeverity severity, const char *wanted)
{
  JsonNode *value = fb_json_get (graph->header, key);
  g_autofree char *shown = NULL;

  if (fits || !value || JSON_NODE_HOLDS_NULL (value))
    return;
  shown = fb_json_excerpt (value);
  g_ptr_array_add (
    graph->diagnostics,
    fb_diagnostic_new (severity, NULL, "\"%s\" is %s, but must be %s.", key, shown, wanted));
}

void
fb_graph_read_header (FbGraph *graph)
{
  JsonObject *header = graph->header;

  g_ptr_array_set_size (graph->diagnostics, 0);
  read_dims (graph);
  graph->seed = 0;
  check_type (graph, "dims", fb_json_get_object (header, "dims") != NULL, FB_SEVERITY_ERROR,
              "an object such as {\"M\": 512}");
  check_type (graph, "seed",
              fb_expr_read_whole (fb_json_get (header, "seed"), NULL, &graph->seed, NULL),
              FB_SEVERITY_ERROR, "a whole number");
  check_type (graph, "tf32",
              fb_json_get_bool (header, "tf32", TRUE) == fb_json_get_bool (header, "tf32", FALSE),
              FB_SEVERITY_ERROR, "true or false");
  check_type (graph, "title", fb_json_get_string (header, "title", NULL) != NULL,
              FB_SEVERITY_WARNING, "text");
  check_type (graph, "note", fb_json_get_string (header, "note", NULL) != NULL, FB_SEVERITY_WARNING,
              "text");
  check_type (graph, "pins", fb_json_get_object (header, "pins") != NULL, FB_SEVERITY_WARNING,
              "an object");
  for (guint i = 0; i < G_N_ELEMENTS (box_keys); i++)
    check_type (graph, box_keys[i], fb_json_get_array (header, box_keys[i]) != NULL,
                FB_SEVERITY_WARNING, "a list");
  fb_check_keys (graph->diagnostics, NULL, header, fb_header_keys);
}

JsonObject *
fb_graph_get_header (FbGraph *graph)
{
  return graph->header;
}

const FbDims *
fb_graph_get_dims (FbGraph *graph)
{
  return graph->dims;
}

gint64
fb_graph_get_seed (FbGraph *graph)
{
  return graph->seed;
}

gboolean
fb_graph_get_tf32 (FbGraph *graph)
{
  return fb_json_get_bool (graph->header, "tf32", TRUE);
}

static void
set_key (FbGraph *graph, const char *key, JsonNode *value, const char *label)
{
  if (!fb_json_same (value, fb_json_get (graph->header, key)))
    fb_graph_swap (graph, NULL, fb_record_with (graph->header, key, value), label);
  else if (value)
    json_node_unref (value);
}

static void
set_entry (FbGraph *graph, const char *section, const char *key, JsonNode *value, const char *label)
{
  if (!fb_json_same (value, fb_json_get (fb_json_get_object (graph->header, section), key)))
    fb_graph_swap (graph, NULL, fb_record_with_entry (graph->header, section, key, value), label);
  else if (value)
    json_node_unref (value);
}

void
fb_graph_set_key (FbGraph *graph, const char *key, JsonNode *value)
{
  g_autofree char *label = g_strdup_printf ("Set %s", key);

  set_key (graph, key, value, label);
}

gboolean
fb_graph_set_dim (FbGraph *graph, const char *name, JsonNode *value, GError **error)
{
  g_autofree char *label = g_strdup_printf ("%s %s", value ? "Set" : "Remove", name);

  if (value && !fb_dims_check_name (name, error)) {
    json_node_unref (value);
    return FALSE;
  }
  set_entry (graph, "dims", name, value, label);
  return TRUE;
}

gboolean
fb_graph_rename_dim (FbGraph *graph, const char *from, const char *to, GError **error)
{
  JsonObject *dims = fb_json_get_object (graph->header, "dims"), *renamed;
  g_autofree char *old = g_strdup (from); /* it may be one of fb_dims_names */

  if (!fb_json_get (dims, old))
    return fb_fail (error, FB_ERROR_INVALID, "There is no dimension %s.", old);
  if (g_str_equal (old, to))
    return TRUE;
  if (!fb_dims_check_name (to, error))
    return FALSE;
  if (fb_json_get (dims, to))
    return fb_fail (error, FB_ERROR_INVALID, "There is a dimension %s already.", to);

  renamed = json_object_new ();
  FB_JSON_EACH_MEMBER (name, value, dims) {
    char *text = fb_expr_rename (fb_json_as_string (value, ""), old, to);

    fb_json_set (renamed, g_str_equal (name, old) ? to : name,
                 text ? fb_json_take_string (text) : json_node_copy (value));
  }
  fb_graph_begin (graph, "Rename Dimension", NULL);
  set_key (graph, "dims", fb_json_from_object (renamed), NULL);
  FB_EACH (FbNode, node, graph->nodes) {
    JsonObject *attrs = fb_node_rename_dim (node, old, to);

    if (attrs)
      fb_graph_set_node_key (graph, node, "attrs", fb_json_from_object (attrs));
  }
  fb_graph_end (graph);
  return TRUE;
}

static gboolean
is_pinned_on (JsonNode *pin, const char *device)
{
  return g_strcmp0 (fb_json_get_string (fb_json_as_object (pin), "device", NULL), device) == 0;
}

JsonObject *
fb_graph_get_pins (FbGraph *graph, const char *device, guint *n_foreign)
{
  JsonObject *engines = json_object_new ();
  guint count = 0;

  FB_JSON_EACH_MEMBER (key, pin, fb_json_get_object (graph->header, "pins")) {
    const char *engine = fb_json_get_string (fb_json_as_object (pin), "engine", NULL);

    if (is_pinned_on (pin, device))
      fb_json_set (engines, key, fb_json_string (engine));
    else
      count++;
  }
  if (n_foreign)
    *n_foreign = count;
  return engines;
}

void
fb_graph_set_pin (FbGraph *graph, const char *key, const char *engine, const char *device)
{
  JsonObject *pin = NULL;

  if (engine)
    pin =
      fb_json_object ("engine", fb_json_string (engine), "device", fb_json_string (device), NULL);
  set_entry (graph, "pins", key, fb_json_from_object (pin), pin ? "Pin Engine" : "Unpin Engine");
}

void
fb_graph_drop_foreign_pins (FbGraph *graph, const char *device)
{
  g_autoptr (JsonObject) header = json_object_ref (graph->header);

  fb_graph_begin (graph, "Drop Pins", NULL);
  FB_JSON_EACH_MEMBER (key, pin, fb_json_get_object (header, "pins"))
    if (!is_pinned_on (pin, device))
      fb_graph_set_pin (graph, key, NULL, NULL);
  fb_graph_end (graph);
}

guint
fb_graph_count_boxes (FbGraph *graph, FbBoxKind kind)
{
  return fb_json_length (fb_json_get_array (graph->header, box_keys[kind]));
}

static double
read_coordinate (JsonObject *box, const char *key, guint index, double least, double fallback)
{
  double value = fb_json_as_real (fb_json_at (fb_json_get_array (box, key), index), fallback);

  return value >= least && value <= 1e9 ? value : fallback;
}

FbBox
fb_graph_get_box (FbGraph *graph, FbBoxKind kind, guint index)
{
  JsonArray *boxes = fb_json_get_array (graph->header, box_keys[kind]);
  JsonObject *box = fb_json_as_object (fb_json_at (boxes, index));

  return (FbBox){
    .text = fb_json_get_string (box, box_text_keys[kind], ""),
    .x = read_coordinate (box, "position", 0, -1e9, 0),
    .y = read_coordinate (box, "position", 1, -1e9, 0),
    .width = read_coordinate (box, "size", 0, 0, 240),
    .height = read_coordinate (box, "size", 1, 0, 120),
  };
}

void
fb_graph_set_box (FbGraph *graph, FbBoxKind kind, guint index, const FbBox *box)
{
  JsonArray *old = fb_json_get_array (graph->header, box_keys[kind]), *boxes = json_array_new ();

  for (guint i = 0; i <= fb_json_length (old); i++)
    if (i == index && box) {
      JsonObject *entry = fb_json_copy (fb_json_as_object (fb_json_at (old, i)));

      fb_json_set (entry, box_text_keys[kind], fb_json_string (box->text ? box->text : ""));
      fb_json_set (entry, "position",
                   fb_json_ints ((gint64[]){ llround (box->x), llround (box->y) }, 2));
      fb_json_set (entry, "size",
                   fb_json_ints ((gint64[]){ llround (box->width), llround (box->height) }, 2));
      json_array_add_object_element (boxes, entry);
    } else if (i != index && i < fb_json_length (old))
      json_array_add_element (boxes, json_node_copy (fb_json_at (old, i)));
  if (json_array_get_length (boxes) == 0)
    g_clear_pointer (&boxes, json_array_unref);
  set_key (graph, box_keys[kind], fb_json_from_array (boxes),
           kind == FB_BOX_FRAME ? "Change Frame" : "Change Note");
}
