/* What the file holds besides its nodes. */
#include "graph/private.h"

const char *const fb_header_keys[] = { "$schema", "fuseboard", "title",  "note",  "dims",
                                       "seed",    "tf32",      "blocks", "nodes", "fills",
                                       "frames",  "notes",     "pins",   NULL };
const char *const fb_block_keys[] = { "title", "note", "dims", "nodes", "frames", "notes", NULL };

static const char *const box_keys[] = { [FB_BOX_FRAME] = "frames", [FB_BOX_NOTE] = "notes" };
static const char *const box_text_keys[] = { [FB_BOX_FRAME] = "title", [FB_BOX_NOTE] = "text" };

#define MOST_ERRORS 100
#define ADD_ERROR(graph, ...)                                                                      \
  g_ptr_array_add ((graph)->diagnostics, fb_diagnostic_new (FB_SEVERITY_ERROR, NULL, __VA_ARGS__))

static void
read_dims (FbGraph *graph)
{
  JsonObject *written = fb_json_get_object (graph->header, "dims");
  g_autoptr (FbDims) known = fb_dims_new (), old = graph->dims;

  fb_dims_resolve (known, written);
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

/* A definition's dimensions get their values in each instance. */
static void
check_dim_names (FbGraph *block)
{
  FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (block->header, "dims")) {
    g_autoptr (GError) error = NULL;

    if (block->diagnostics->len < MOST_ERRORS && !fb_dims_check_name (name, &error))
      ADD_ERROR (block, "%s", error->message);
  }
}

static void
read_settings (FbGraph *root)
{
  static const char *const objects[] = { "pins", "blocks", "fills" };
  JsonObject *header = root->header;

  root->seed = 0;
  check_type (root, "seed",
              fb_expr_read_whole (fb_json_get (header, "seed"), NULL, &root->seed, NULL),
              FB_SEVERITY_ERROR, "a whole number");
  check_type (root, "tf32",
              fb_json_get_bool (header, "tf32", TRUE) == fb_json_get_bool (header, "tf32", FALSE),
              FB_SEVERITY_ERROR, "true or false");
  for (guint i = 0; i < G_N_ELEMENTS (objects); i++)
    check_type (root, objects[i], fb_json_get_object (header, objects[i]) != NULL,
                FB_SEVERITY_WARNING, "an object");
}

void
fb_graph_read_header (FbGraph *graph)
{
  JsonObject *header = graph->header;
  gboolean is_root = graph == graph->root;

  g_ptr_array_set_size (graph->diagnostics, 0);
  if (is_root)
    read_dims (graph);
  else
    check_dim_names (graph);
  check_type (graph, "dims", fb_json_get_object (header, "dims") != NULL, FB_SEVERITY_ERROR,
              "an object such as {\"M\": 512}");
  if (is_root)
    read_settings (graph);
  check_type (graph, "title", fb_json_get_string (header, "title", NULL) != NULL,
              FB_SEVERITY_WARNING, "text");
  check_type (graph, "note", fb_json_get_string (header, "note", NULL) != NULL, FB_SEVERITY_WARNING,
              "text");
  for (guint i = 0; i < G_N_ELEMENTS (box_keys); i++)
    check_type (graph, box_keys[i], fb_json_get_array (header, box_keys[i]) != NULL,
                FB_SEVERITY_WARNING, "a list");
  fb_check_keys (graph->diagnostics, NULL, header, is_root ? fb_header_keys : fb_block_keys);
}

JsonObject *
fb_graph_get_header (FbGraph *graph)
{
  return graph->header;
}

const FbDims *
fb_graph_get_dims (FbGraph *graph)
{
  return graph->shown ? graph->shown->dims : graph->root->dims;
}

gint64
fb_graph_get_seed (FbGraph *graph)
{
  return graph->root->seed;
}

gboolean
fb_graph_get_tf32 (FbGraph *graph)
{
  return fb_json_get_bool (graph->root->header, "tf32", TRUE);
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

  set_key (g_strv_contains (fb_block_keys, key) ? graph : graph->root, key, value, label);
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

  FB_JSON_EACH_MEMBER (key, pin, fb_json_get_object (graph->root->header, "pins")) {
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
  set_entry (graph->root, "pins", key, fb_json_from_object (pin),
             pin ? "Pin Engine" : "Unpin Engine");
}

void
fb_graph_drop_foreign_pins (FbGraph *graph, const char *device)
{
  g_autoptr (JsonObject) header = json_object_ref (graph->root->header);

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
